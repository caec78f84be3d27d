from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.suggestions import NameScanner
from traceloupe.traces.conversation import Conversation, Step


def test_scanner_counts_conversations_and_omits_listed_names():
    scanner = NameScanner()
    for text in ("Ana Silva met Ana Silva", "Ask Ana Silva about the Zorblat plan", "Acme Corp sent the Water Bottle"):
        list(scanner.scan_conversation(Conversation("c", "test", [Step("user", text)])))
    suggestions = [
        (suggestion.name, suggestion.kind, suggestion.conversation_count)
        for suggestion in scanner.list_undecided(RedactionRules())
    ]
    assert suggestions == [("Ana Silva", "person", 2), ("Zorblat", "unsure", 1), ("Acme Corp", "company", 1)]
    decided = RedactionRules().hiding("zorblat").allowing("ACME CORP")
    assert [suggestion.name for suggestion in scanner.list_undecided(decided)] == ["Ana Silva"]
