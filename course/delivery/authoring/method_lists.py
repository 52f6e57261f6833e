"""The manual's lists of methods, options and functions, from what each declares."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, get_args

from course import functional
from course.credit import METHODS
from course.credit.method import Method
from course.credit.survey import READ, MapEntry, load_map
from course.losses import LossSettings
from course.plumbing.markdown import markdown_table
from course.plumbing.options import declared_options
from course.training.presets import method_preset

_PRESETS = {
    "On the tiny model for arithmetic": ("tiny_settings",),
    "On a pretrained model, except on arithmetic": ("pretrained_settings", "pretrained_options"),
    "On a pretrained model in the text world": ("world_settings", "world_options"),
}


def methods_page() -> str:
    header = ["Method", "Credit", "Default task", "Needs", "Loss"]
    overview = markdown_table(header, [_row(name, kind) for name, kind in METHODS.items()])
    of_the_loss = _options_table(asdict(LossSettings()), explanations(LossSettings))
    sources = {entry.method: entry for entry in load_map()}
    sections = [_entry(name, kind, sources.get(name)) for name, kind in METHODS.items()]
    common = "## Options\n\nEvery method takes those of the loss."
    return "\n\n".join([overview, common, of_the_loss, "## Each method", *sections])


def functions_page() -> str:
    """Each function of `course.functional`, with its signature and its docstring."""
    sections = []
    for name in functional.__all__:
        function = getattr(functional, name)
        signature = inspect.signature(function)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        call = f"{name}{inspect.Signature(bare)}"
        paper = inspect.getdoc(inspect.getmodule(function))
        sections.append(
            f"### {name}\n\n```text\n{call}\n\n{inspect.getdoc(function)}\n\n{paper}\n```"
        )
    return "\n\n".join(sections)


def explanations(kind: type) -> dict[str, str]:
    """What each option means."""
    if kind is LossSettings:
        return {f.name: get_args(f.type)[-1].description for f in fields(LossSettings)}
    return {name: option.meaning for name, option in declared_options(kind).items()}


def _row(name: str, kind: type[Method]) -> list[str]:
    loss = _changes(asdict(kind.loss), asdict(LossSettings()))
    return [
        f"[`{name}`](#{name})",
        kind.summary(),
        f"`{kind.default_task}`",
        kind.needs,
        _listed(loss),
    ]


def _entry(name: str, kind: type[Method], source: MapEntry | None) -> str:
    facts = {"Rule": source.idea if source else kind.summary()}
    facts["Needs"] = source.needs if source else kind.needs.capitalize()
    if source and source.arxiv:
        link = f"[arXiv {source.arxiv}](https://arxiv.org/abs/{source.arxiv})"
        title = source.title.replace("*", r"\*")
        facts["Source"] = f"{title}, {link}. We read {READ[source.read]}."
    else:
        facts["Source"] = source.title if source else ""
    in_a_chapter = f"See chapter {source.chapter}." if source else ""
    facts["How ours departs"] = vars(kind).get("departs") or in_a_chapter
    listed = "\n".join(f"- **{label}.** {text}" for label, text in facts.items() if text)
    return "\n\n".join(filter(None, [f"### {name}", listed, _options(kind)]))


def _options(kind: type[Method]) -> str:
    """Empty for a method that has no options or presets of its own."""
    parent = next((p for p in kind.__mro__[1:] if p in METHODS.values()), Method)
    inherited, parts = own_defaults(parent), []
    if own := _changes(own_defaults(kind), inherited):
        parts.append(_options_table(own, explanations(kind)))
    if inherited:
        [name] = [name for name in METHODS if METHODS[name] is parent]
        parts.append(f"It {'also ' * bool(own)}takes the options of [`{name}`](#{name}).")
    for place, attributes in _PRESETS.items():
        if any(method_preset(kind, name) != method_preset(Method, name) for name in attributes):
            presets = {k: v for name in attributes for k, v in method_preset(kind, name).items()}
            parts.append(f"{place}, the defaults are {_listed(presets)}.")
    return "\n\n".join(parts)


def _options_table(defaults: Mapping[str, Any], meanings: Mapping[str, str]) -> str:
    rows = [[f"`{k}`", f"`{_typed(v)}`", meanings.get(k, "")] for k, v in defaults.items()]
    return markdown_table(["Option", "Default", "Meaning"], rows)


def _changes(new: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if (name, value) not in old.items()}


def _listed(options: Mapping[str, Any]) -> str:
    return ", ".join(f"`{name}={_typed(value)}`" for name, value in options.items())


def _typed(value: Any) -> str:
    """As it is written on the command line."""
    return (
        value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
    )


def own_defaults(kind: type) -> dict[str, Any]:
    return {name: option.default for name, option in declared_options(kind).items()}
