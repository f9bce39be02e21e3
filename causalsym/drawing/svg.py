"""A scene as SVG."""

from base64 import b64encode
from html import escape

from causalsym.drawing.scene import FONT, SMALL_FONT, Scene
from causalsym.drawing.shapes import labels, shapes


def to_svg(scene: Scene) -> str:
    low, high = scene.bounds()
    width, height = round((high - low).real), round((high - low).imag)

    def text(at: complex, words: str, size: int, anchor: str) -> str:
        at += size * 0.35j - low
        place = f'x="{at.real:.1f}" y="{at.imag:.1f}" text-anchor="{anchor}"'
        return f'<text {place} font-size="{size}">{escape(words)}</text>'

    # The white ground keeps it legible on a dark page.
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif">',
        f'<rect width="{width}" height="{height}" rx="4" fill="#FFFFFF"/>',
    ]
    for shape in shapes(scene):
        start, *rest = (f"{(p - low).real:.1f},{(p - low).imag:.1f}" for p in shape.curve)
        fill = f"#{shape.fill}" if shape.fill else "none"
        dashes = ' stroke-dasharray="5 3.5"' if shape.dashed else ""
        parts.append(
            f'<path d="M{start}C{" ".join(rest)}" fill="{fill}" stroke="#{shape.colour}" '
            f'stroke-width="{shape.width}"{dashes}/>'
        )
    parts += [text(at, words, FONT, "middle") for at, words in labels(scene)]
    parts += [text(at, words, SMALL_FONT, "start") for at, words, _ in scene.captions]
    return "\n".join([*parts, "</svg>\n"])


def as_html_image(svg: str, description: str) -> str:
    """Return SVG inside an HTML image, which a notebook shows even in output that it distrusts."""
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<div><img alt="{description}" style="max-width:100%" src="{source}"/></div>'
