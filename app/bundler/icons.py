"""An SVG sprite of the Lucide icons that the sources name."""

import re

from bundler.downloads import install_node_modules
from bundler.workspace import PACKAGE, ROOT, WEB, BuildError

ICON_REFERENCE = re.compile(r"""\b(?:render_)?icon(?:\(\s*|\s*=\s*)"([a-z0-9-]+)"|#icon-([a-z0-9-]+)""")


def render_sprite() -> str:
    source_by_icon = {
        in_python or in_html: source
        for source in (WEB / "index.html", *PACKAGE.rglob("*.py"))
        for in_python, in_html in ICON_REFERENCE.findall(source.read_text("utf-8"))
    }
    symbols = []
    for name in sorted(source_by_icon):
        svg_path = install_node_modules() / "lucide-static" / "icons" / f"{name}.svg"
        if not svg_path.exists():
            raise BuildError(
                f"{source_by_icon[name].relative_to(ROOT)} uses the icon {name!r}, which Lucide does not have."
            )
        shapes = re.findall(r"<(?!svg|/svg|!)[^>]+>", svg_path.read_text("utf-8"))
        symbols.append(f'<symbol id="icon-{name}" viewBox="0 0 24 24">{"".join(shapes)}</symbol>')
    return f'<svg style="display:none" aria-hidden="true">{"".join(symbols)}</svg>'
