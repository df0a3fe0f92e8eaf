"""A template, its figures and the charting library, joined into one file."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from plait.errors import PlaitError
from plait.report import values

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, folder: Path, **content: Any) -> bytes:
    # Browsers hash a script after they have turned its line ends into "\n", as `read_text` does.
    scripts = [_plotly(), (TEMPLATES / "report.js").read_text(encoding="utf-8").encode()]
    hashes = " ".join(f"'sha256-{b64encode(sha256(script).digest()).decode()}'" for script in scripts)
    # Nothing may be fetched, and only these two scripts may run. Plotly styles its charts inline.
    policy = (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    style = (TEMPLATES / "report.css").read_text(encoding="utf-8")
    page = _templates().get_template(template)
    html = page.render(name=folder.resolve().name, policy=policy, style=style, **content)
    # The scripts come last, so that the tables show while the browser is still reading Plotly.
    tags = [part for script in scripts for part in (b"<script>", script, b"</script>\n")]
    return b"".join([html.encode(errors="replace"), *tags, b"</body></html>\n"])


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = [values.count, values.duration, values.label, values.number, values.signed]
    environment.filters |= {function.__name__: function for function in shown}
    environment.tests["lower_is_better"] = values.lower_is_better
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _plotly() -> bytes:
    """The JavaScript that ships in the `plotly` package, whose Python is slow to load and not needed."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise PlaitError("The report needs plotly, which is missing. Run: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
