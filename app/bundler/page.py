"""Builds the page by filling the two markers of app/web/index.html."""

import base64
import hashlib
import html
import json
import re
from urllib.parse import quote

from bundler import contents
from bundler.assets import build_file_asset, pack_assets
from bundler.downloads import install_node_modules
from bundler.icons import render_sprite
from bundler.workspace import PACKAGE, WEB, BuildError

ASSETS_MARKER = "<!-- assets -->"

# PyScript takes its interpreter only as a URL, so an import map resolves this placeholder to boot.js's Pyodide.
INTERPRETER = "traceloupe://python/pyodide.mjs"
INTERPRETER_MODULE = "export const version = 'embedded', loadPyodide = () => bundle.python;"

# Nearly all objects allocated at start-up stay alive, so the collector is paused, and they are frozen afterwards.
START = """
import gc
gc.disable()
try:
    from traceloupe.browser.main import start_app
    await start_app()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
except Exception as error:
    from js import bundle
    bundle.fail(f"{type(error).__name__}: {error}")
    raise
"""


def build_security_policy(scripts: list[str]) -> str:
    """Return the Content-Security-Policy. It allows `scripts` by hash, so markup injected by a trace cannot run."""
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    directives = {
        "default-src": "'none'",
        "script-src": " ".join(["blob: data: 'unsafe-eval'", *(f"'sha256-{value}'" for value in hashes)]),
        "worker-src": "data:",
        "style-src": "'unsafe-inline'",
        "img-src": "data: blob:",
        # The user names the providers and endpoints, so they cannot be listed here.
        "connect-src": "https: http: blob: data:",
        "form-action": "'none'",
        "base-uri": "'none'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())


def render_inline_element(tag: str, text: str) -> str:
    if re.search(rf"</{tag}|<!--", text, re.IGNORECASE):
        raise BuildError(f"An inline {tag} must not contain '</{tag}' or '<!--'. It starts: {text[:80]!r}")
    return f"<{tag}>{text}</{tag}>"


def render_shell(hosted_url: str) -> str:
    """Return the page's HTML without its assets."""
    # The charts' sheet is in the package, since exported reports carry it too.
    sheets = [PACKAGE / "reports" / "charts.css", *sorted((WEB / "styles").glob("*.css"), key=str)]
    styles = "\n".join(sheet.read_text("utf-8") for sheet in sheets)
    import_map = json.dumps({"imports": {INTERPRETER: f"data:text/javascript,{quote(INTERPRETER_MODULE)}"}})
    scripts = [
        (install_node_modules() / "idiomorph/dist/idiomorph.min.js").read_text("utf-8"),
        (WEB / "page.js").read_text("utf-8"),
        "{\n" + (WEB / "python.js").read_text("utf-8") + (WEB / "boot.js").read_text("utf-8") + "}",
    ]
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{build_security_policy([import_map, *scripts])}">',
        *([f'<meta name="traceloupe-hosted-url" content="{html.escape(hosted_url)}">'] if hosted_url else []),
        f'<script type="importmap">{import_map}</script>',
        render_inline_element("style", styles),
    ]
    body = [
        render_sprite(),
        *(render_inline_element("script", script) for script in scripts),
        f"""<script type="py" config='{json.dumps({"interpreter": INTERPRETER})}'>{START}</script>""",
        ASSETS_MARKER,
    ]
    page = (WEB / "index.html").read_text("utf-8")
    for marker, parts in (("<!-- head -->", head), ("<!-- body -->", body)):
        if page.count(marker) != 1:
            raise BuildError(f"app/web/index.html must hold {marker} exactly once.")
        page = page.replace(marker, "\n".join(parts))
    return page


def build_page(hosted_url: str = "") -> bytes:
    # The shell is an asset too, so that a running page can rebuild its own file.
    shell_html = render_shell(hosted_url).encode()
    assets = pack_assets([*contents.build_assets(), build_file_asset("shell.html", shell_html)])
    return shell_html.replace(ASSETS_MARKER.encode(), b"\n".join(assets))
