name: Weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  weekly:
    name: What is too slow for each change
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Let marking have its sandbox
        run: sudo apt-get install -y bubblewrap && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: python run.py doctor && .venv/bin/playwright install chromium
      - run: python run.py test --weekly
      - run: .venv/bin/pip install -e ".[reasoning-gym]" -c requirements.lock && .venv/bin/pytest tests/cli -k reasoning_gym

  # A failure here is a warning that a new release will break the course once our ranges admit it.
  newest:
    name: Newest dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Let marking have its sandbox
        run: sudo apt-get install -y bubblewrap && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install every dependency without its range
        run: |
          python - > newest.txt <<'END'
          import re, tomllib
          project = tomllib.load(open("pyproject.toml", "rb"))["project"]
          extras = project["optional-dependencies"]
          for line in project["dependencies"] + extras["test"] + extras["teach"]:
              print(re.match(r"[\w.-]+", line)[0])
          END
          pip install -r newest.txt
          pip install --no-deps -e .
          pip list
      # The doctor's test is left out, since it complains of any version outside our ranges.
      - name: Unit tests
        run: course test
        env:
          PYTEST_ADDOPTS: --deselect tests/cli/test_doctor.py
      - name: nbval on the solutions
        if: ${{ !cancelled() }}
        run: pytest --nbval-lax --nbval-current-env -n auto --dist loadscope solutions
      - name: Marking and the book
        if: ${{ !cancelled() }}
        run: |
          pytest tests/delivery/teaching
          course book
