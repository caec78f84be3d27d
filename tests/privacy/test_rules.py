import click
import pytest
from click.testing import CliRunner

from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.errors import InputError
from traceloupe.privacy.rules import PortableRules, RedactionLists, RedactionRules
from traceloupe.records import read_document

RULES_WITH_LISTS = RedactionRules().hiding("Project Falcon").allowing("Wayfare")


def test_fingerprint_changes_only_with_effective_rules():
    plain = RedactionRules()
    different = [
        plain,
        RULES_WITH_LISTS,
        RULES_WITH_LISTS.hiding("x"),
        plain.switch("url", False),
        plain.replace(enabled=False),
    ]
    assert len({rules.fingerprint for rules in different}) == len(different)
    assert RULES_WITH_LISTS.hiding(" project  FALCON ").fingerprint == RULES_WITH_LISTS.fingerprint
    assert RULES_WITH_LISTS.without("project falcon", "wayfare").fingerprint == plain.fingerprint
    assert PortableRules(detector=0).fingerprint != plain.fingerprint


def test_portable_rules_omit_lists_and_salt():
    exported = RULES_WITH_LISTS.portable.model_dump_json()
    assert not any(private in exported for private in ("Falcon", "Wayfare", RULES_WITH_LISTS.salt))
    assert RedactionRules().hiding("Project Falcon").allowing("Wayfare").portable != RULES_WITH_LISTS.portable


def test_portable_rules_need_their_own_lists():
    assert RULES_WITH_LISTS.portable.resolve_rules(RULES_WITH_LISTS.lists) == RULES_WITH_LISTS
    with pytest.raises(InputError, match=r"were not given.*--terms"):
        RULES_WITH_LISTS.portable.resolve_rules(None)
    with pytest.raises(InputError, match="other lists"):
        RULES_WITH_LISTS.portable.resolve_rules(RULES_WITH_LISTS.hiding("more").lists)


def test_entry_is_on_at_most_one_list():
    assert RULES_WITH_LISTS.allowing("project falcon").terms == ()
    assert RULES_WITH_LISTS.hiding("WAYFARE").allowed == ()


def test_imported_lists_match_their_source():
    assert RedactionRules().importing(RULES_WITH_LISTS.lists).fingerprint == RULES_WITH_LISTS.fingerprint


def test_judge_file_cannot_disable_redaction():
    assert RedactionOptions(enabled=True).build_rules(PortableRules(enabled=False)).enabled


def test_command_options_build_rules(tmp_path):
    @click.command()
    @add_redaction_options(default=False)
    def command(redaction):
        rules = redaction.build_rules()
        click.echo(f"{rules.enabled} {rules.terms} {rules.off}")

    path = tmp_path / "lists.json"
    path.write_text(RULES_WITH_LISTS.lists.to_json())
    assert CliRunner().invoke(command, []).output == "False () ()\n"
    assert (
        CliRunner().invoke(command, ["--terms", path, "--keep", "url"]).output == "True ('Project Falcon',) ('url',)\n"
    )


def test_unknown_key_in_lists_file_is_rejected():
    with pytest.raises(InputError, match="term: Extra"):
        read_document(RedactionLists, b'{"term": ["Project Falcon"]}', "lists.json")
