"""Put each check's figures and picture into a finished JUnit file."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from pytest_autovi.reports.records import Record, worst_first

# A property that tells which test a testcase is. The xunit2 schema has none, so it is taken out.
MARKER = "autovi-test"


def attach(path: Path, by_marker: Mapping[str, list[Record]], root: Path, workspace: Path) -> None:
    """Records' figures are relative to `root`, and CI services look for them in `workspace`."""
    tree = ElementTree.parse(path)
    for case in tree.iter("testcase"):
        properties = case.find("properties")
        marker = case.find(f"properties/property[@name='{MARKER}']")
        if properties is None or marker is None:
            continue
        properties.remove(marker)
        if not len(properties):
            case.remove(properties)
        lines = []
        # GitLab shows only the first attachment, so a failure's comes first.
        for record in worst_first(by_marker.get(marker.get("value", ""), [])):
            verdict, name, metric, _, p, vss, finding = record.row
            figures = (f" p={p}" if p else "") + (f" vss={vss}" if vss else "")
            line = f"autovi: verdict={verdict}{figures} check={name} {metric} {finding}"
            lines.append(line.strip().replace("[[", "[ ["))
            if record.plot:
                figure = (root / record.plot).resolve()
                if figure.is_relative_to(workspace):
                    figure = figure.relative_to(workspace)
                lines.append(f"[[ATTACHMENT|{figure.as_posix()}]]")
        output = case.find("system-out")
        if output is None:
            output = ElementTree.Element("system-out")
            case.insert(len(case) - len(case.findall("system-err")), output)
        output.text = "\n".join([*lines, output.text or ""])
    draft = path.with_name(path.name + ".autovi")
    tree.write(draft, encoding="utf-8", xml_declaration=True)
    draft.replace(path)
