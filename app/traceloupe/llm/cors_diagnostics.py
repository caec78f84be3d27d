"""Explains a failed browser request. Browsers report an unreachable server and a CORS rejection identically."""

from urllib.parse import urlsplit

from traceloupe.llm.settings import VENDOR_URLS
from traceloupe.llm.transport import get_origin, is_loopback

_OLLAMA_PORT, _LM_STUDIO_PORT = 11434, 1234


def explain_blocked_fetch(url: str, page_url: str) -> str:
    server_origin, target, page = get_origin(url), urlsplit(url), urlsplit(page_url)
    if server_origin in map(get_origin, VENDOR_URLS.values()):
        return (
            f"The browser could not reach {server_origin}. Check your connection and your key, "
            "and that no extension or firewall blocks it."
        )
    is_file_page = page.scheme == "file"
    is_hosted_page = not is_file_page and not is_loopback(page_url)
    advice = [f"The browser could not reach {server_origin}: it is not running, or it does not allow this page (CORS)."]
    if target.port == _OLLAMA_PORT and is_file_page:
        advice.append(
            "Ollama turns away pages that are opened from disk. Run “traceloupe open”, which serves this app from "
            "localhost. OLLAMA_ORIGINS=* also works, but lets every site use your Ollama."
        )
    elif target.port == _OLLAMA_PORT:
        advice.append(
            f"Add {get_origin(page_url)} to OLLAMA_ORIGINS and restart Ollama."
            if is_hosted_page
            else "Start it: “ollama serve”."
        )
    elif target.port == _LM_STUDIO_PORT:
        advice.append("In LM Studio, start the server and switch on “Enable CORS”.")
    else:
        advice.append(f"The server must allow the origin “{'null' if is_file_page else get_origin(page_url)}”.")
    if is_hosted_page and is_loopback(url):
        advice.append("If the browser asks whether this site may reach your device or network, allow it.")
    elif page.scheme == "https" and target.scheme == "http":
        advice.append("Browsers also block most http addresses from an https page: use https, or download this app.")
    return " ".join([*advice, "The traceloupe command needs no CORS."])
