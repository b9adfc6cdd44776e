"""Give each router of a map a name of its own, and find the routers that a scenario refers to by label or id."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.faults import LINK_KINDS, Fault
from edgeledger.scenario.schema.network import NetworkLink
from edgeledger.scenario.schema.scenario import Scenario

_LONGEST = 95
"""Of a label and of an id, so that the two together are still a name."""


class RouterNames:
    """A router is called by its label. Where that is repeated or `taken`, it is called `LABEL#ID`."""

    def __init__(self, file: Path, labels: Mapping[object, object], taken: Collection[str]) -> None:
        """`labels` has each router's label, or None, by its id."""
        self._file, self._taken = file, taken
        ids = [self._plain(each) for each in labels]
        texts = [self._plain(label) or each for each, label in zip(ids, labels.values(), strict=True)]
        times = Counter([*texts, *taken])
        self.names = [f"{text}#{each}" if times[text] > 1 else text for each, text in zip(ids, texts, strict=True)]
        if len(set(self.names) - {""}) < len(self.names):
            raise BadInput(f"{file}: two of its routers cannot be told apart; give each an id of its own")
        by_label: dict[str, list[str]] = {}
        for text, name in zip(texts, self.names, strict=True):
            by_label.setdefault(text, []).append(name)
        self._meanings = {each: [name] for each, name in zip(ids, self.names, strict=True)} | by_label
        self._meanings |= {name: [name] for name in self.names}

    def _plain(self, value: object) -> str:
        text = unicodedata.normalize("NFC", " ".join(str("" if value is None else value).split()))
        if len(text) > _LONGEST or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
            raise BadInput(f"{self._file}: the label or id {printable(text)} is too long or has a control character")
        return text

    def router(self, reference: str) -> str:
        """A label counts before an id. What is neither stays, for the scenario's checks to refuse."""
        found = self._meanings.get(reference, [reference])
        if len(found) > 1:
            choices = ", ".join(found[:8])
            raise BadInput(f"{self._file}: {len(found)} routers have the label {reference}; write one of {choices}")
        return found[0]

    def vertex(self, reference: str) -> str:
        """The scenario's own names count before the map's."""
        return reference if reference in self._taken else self.router(reference)

    def ends(self, one: str, other: str) -> tuple[str, str]:
        """Of a link. They are two routers wherever both can be, even if a server is named after one."""
        if one in self._meanings and other in self._meanings and self.router(one) != self.router(other):
            return self.router(one), self.router(other)
        return self.vertex(one), self.vertex(other)


def with_router_names(scenario: Scenario, names: RouterNames) -> Scenario:
    """Replace each label or id that the scenario gives by the router's name."""
    network = scenario.network
    assert network
    network = network.replace(links=tuple(_link(link, names) for link in network.links))
    if network.controller:
        network = network.replace(controller=names.vertex(network.controller))
    servers = tuple(server.replace(at=names.router(server.at)) if server.at else server for server in scenario.servers)
    faults = tuple(_fault(fault, names) for fault in scenario.faults)
    return scenario.replace(network=network, servers=servers, faults=faults)


def _link(link: NetworkLink, names: RouterNames) -> NetworkLink:
    start, end = map(names.vertex, link.directions[0])
    return link.replace(between=(start, end)) if link.between else link.replace(from_=start, to=end)


def _fault(fault: Fault, names: RouterNames) -> Fault:
    return fault.replace(**{fault.kind: names.ends(*fault.targets)}) if fault.kind in LINK_KINDS else fault
