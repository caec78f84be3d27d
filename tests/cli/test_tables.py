from traceloupe.cli.tables import format_table


def test_columns_align_by_display_width():
    assert format_table([["名前", "1"], ["a", "100"]], right_aligned=[1]) == ["名前    1", "a     100"]


def test_markup_and_control_characters_stay_text():
    [line] = format_table([["[red]a[/red] :smile:", "\x1b[2J"]])
    assert line.startswith("[red]a[/red] :smile:")
    assert "\x1b" not in line


def test_empty_column_is_left_out():
    assert format_table([["a", "", "b"], ["c", "", ""]]) == ["a  b", "c"]
