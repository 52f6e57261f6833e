# These use the locked tools, so run `python run.py doctor` once first. On Windows, read Scripts for bin.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --check --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(course/.*|run)\.py$
        pass_filenames: false
      - id: notebooks
        name: notebooks match their sources
        entry: .venv/bin/course build --check
        language: system
        files: ^(solutions|notebooks|course/(credit|data))/
        pass_filenames: false
