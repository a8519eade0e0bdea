"""A rules file, which filters alerts and limits their rate."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from airproof.errors import AirproofError, InputError
from airproof.ingest.files import read_text
from airproof.ingest.schedules import parse_duration
from airproof.schemas.airtime import MINUTE
from airproof.schemas.alerts import Alert, AlertKind
from airproof.text.names import fold_name

KINDS = (AlertKind.MENTION, AlertKind.SILENT, AlertKind.NO_SIGNAL, AlertKind.FALSE_HITS, AlertKind.SPOTS_SHORT)
"""The kinds that rules apply to. A recovery alert is treated like its outage alert."""

_MAX_BYTES = 1_000_000


class _RuleTable(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[^\x00]{1,200}$")] | None = None
    kinds: list[str] | str = []
    stations: list[str] | str = []
    keywords: list[str] | str = []
    advertisers: list[str] | str = []
    labels: list[str] | str = []
    min_probability: Annotated[float, Meta(ge=0, le=1)] = 0.0
    limit: Annotated[int, Meta(ge=0)] | None = None
    per: str | int = "1 h"


class _RulesFile(Struct, forbid_unknown_fields=True):
    off: list[str] | str = []
    rule: list[_RuleTable] = []


class AlertRule(Struct, frozen=True):
    """Names are folded. An empty set stands for any."""

    name: str | None = None
    kinds: frozenset[AlertKind] = frozenset(KINDS)
    stations: frozenset[str] = frozenset()
    keywords: frozenset[str] = frozenset()
    advertisers: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    min_probability: float = 0.0
    limit: int | None = None
    """The maximum number of alerts of one kind about one station within `per`."""
    per: int = 0

    def matches_alert(self, alert: Alert) -> bool:
        """Apply only the filters that the alert's kind has, so that a keyword filter cannot hide a silent feed."""
        filters: list[tuple[frozenset[str], str | None]] = [(self.stations, alert.station)]
        if alert.keyword is not None:
            filters += [(self.keywords, alert.keyword), (self.advertisers, alert.advertiser)]
        if alert.kind is AlertKind.MENTION:
            filters.append((self.labels, alert.details["label"]))
            if alert.details["probability"] < self.min_probability:
                return False
        return all(not allowed_names or fold_name(name or "") in allowed_names for allowed_names, name in filters)


class AlertRules:
    """The first rule that matches an alert decides. A kind that no rule covers passes, unless it is in `off`."""

    def __init__(self, rules: Iterable[AlertRule] = (), off: Iterable[AlertKind] = ()) -> None:
        rule_list = list(rules)
        self._by_kind = {
            kind: [rule for rule in rule_list if kind in rule.kinds] or [AlertRule()] for kind in AlertKind
        }
        self._by_kind |= {kind: [] for kind in off}

    def find_rule(self, alert: Alert) -> AlertRule | None:
        return next((rule for rule in self._by_kind[alert.kind] if rule.matches_alert(alert)), None)


def read_rules(path: Path) -> AlertRules:
    text = read_text(path, _MAX_BYTES)
    try:
        document = msgspec.convert(tomllib.loads(text), _RulesFile)
        rules, off = (
            [_parse_rule(rule, number) for number, rule in enumerate(document.rule, 1)],
            _parse_kinds(document.off),
        )
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, AirproofError) as error:
        raise InputError(f"{path}: {error}") from None
    if AlertKind.NO_SIGNAL in off.union(*(_parse_kinds(rule.kinds) for rule in document.rule)):
        return AlertRules(rules, off)
    return AlertRules([replace(rule, kinds=_add_no_signal(rule.kinds)) for rule in rules], _add_no_signal(off))


def _add_no_signal(kinds: frozenset[AlertKind]) -> frozenset[AlertKind]:
    """In a file that never names `no_signal`, `silent` stands for both."""
    return kinds | {AlertKind.NO_SIGNAL} if AlertKind.SILENT in kinds else kinds


def _parse_rule(table: _RuleTable, number: int) -> AlertRule:
    name = table.name or f"rule {number}"
    try:
        kinds, per = _parse_kinds(table.kinds) or frozenset(KINDS), parse_duration(str(table.per), MINUTE)
    except AirproofError as error:
        raise InputError(f"{name}: {error}") from None
    lists = (table.stations, table.keywords, table.advertisers, table.labels)
    stations, keywords, advertisers, labels = (frozenset(map(fold_name, _to_list(names))) for names in lists)
    return AlertRule(name, kinds, stations, keywords, advertisers, labels, table.min_probability, table.limit, per)


def _parse_kinds(names: list[str] | str) -> frozenset[AlertKind]:
    known = {fold_name(kind): kind for kind in KINDS}
    for name in _to_list(names):
        if fold_name(name) not in known:
            raise InputError(f"{name!r} is not one of {', '.join(KINDS)}")
    return frozenset(known[fold_name(name)] for name in _to_list(names))


def _to_list(names: list[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else names
