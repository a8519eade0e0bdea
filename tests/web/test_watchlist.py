"""Editing the file that monitors read."""

import io

import xlsxwriter

from airproof.ingest.watchlists import read_watchlist


def submit_edit(client, action, **fields):
    return client.submit_form(
        f"/watchlist/{action}", version=client.get_field(client.get("/watchlist"), "version"), **fields
    )


def read_queries(path):
    return [entry.query for entry in read_watchlist(path).entries]


def test_rows_are_added_changed_and_removed_and_the_rest_is_kept(desk):
    ann = desk.create_user_client()
    with desk.watchlist.open() as open_file:
        submit_edit(ann, "row", cell=["Coke", 'Coke OR "Coca-Cola"', "", "a, b"])
        assert "Coke" not in open_file.read()  # A monitor in the middle of reading sees the old file, whole.
    submit_edit(ann, "row", line=3, cell=["Zest", "", "Zest Inc", ""])
    assert desk.watchlist.read_text().splitlines() == [
        *("keyword,query,advertiser,note", "Acme,,Acme Ltd,keep me", "Zest,,Zest Inc,"),
        'Coke,"Coke OR ""Coca-Cola""",,"a, b"',
    ]
    submit_edit(ann, "remove", line=2)
    assert read_queries(desk.watchlist) == ["Zest", 'Coke OR "Coca-Cola"']


def test_a_sheet_saved_by_a_spreadsheet_keeps_its_title_delimiter_and_broken_cells(desk):
    desk.watchlist.write_bytes('Our brands;\r\n\r\nBrand;Note\r\nCafé;"two\r\nlines"\r\nZest;x'.encode("utf-8-sig"))
    ann = desk.create_user_client()
    submit_edit(ann, "row", line=4, cell=["Café Noir", "+one"])
    assert desk.watchlist.read_text("utf-8-sig") == "Our brands;\n\nBrand;Note\nCafé Noir;'+one\nZest;x\n"


def test_a_plain_list_keeps_its_comments_and_a_workbook_stays_one(desk):
    ann = desk.create_user_client()
    path = desk.context.watchlist.path = desk.directory / "list.txt"
    path.write_text("# Drinks\nZest\n\nCoke")
    submit_edit(ann, "row", cell=['apple -"apple pie"'])
    submit_edit(ann, "remove", line=2)
    assert path.read_text() == '# Drinks\n\nCoke\napple -"apple pie"\n'

    path = desk.context.watchlist.path = desk.directory / "list.xlsx"
    with xlsxwriter.Workbook(data := io.BytesIO()) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["keyword", "Zest"])
    path.write_bytes(data.getvalue())
    submit_edit(ann, "row", cell=["Smith, Jones"])
    assert path.read_bytes().startswith(b"PK") and read_queries(path) == ["Zest", "Smith, Jones"]


def test_a_bad_edit_changes_nothing_and_redisplays_the_input(desk):
    ann, before = desk.create_user_client(), desk.watchlist.read_bytes()
    refused = submit_edit(ann, "row", cell=["Coke", 'Coke OR "Coca', "", ""])
    assert refused.status_code == 422 and "line 4" in refused.text and 'value="Coke OR &#34;Coca"' in refused.text
    assert submit_edit(ann, "text", text="").status_code == 422
    assert submit_edit(ann, "file", files={"file": ("list.xlsx", b"PK\x03\x04 broken")}).status_code == 422
    assert desk.watchlist.read_bytes() == before


def test_an_edit_of_an_older_version_is_refused(desk):
    ann = desk.create_user_client()
    old = ann.call_api("watchlist").json()
    edit = {"version": old["version"], "text": old["text"] + "Coke,,,\n"}
    assert ann.call_api("watchlist", "PUT", json=edit).json()["entries"][-1]["keyword"] == "coke"
    assert ann.call_api("watchlist", "PUT", json=edit | {"text": "keyword\nPepsi\n"}).status_code == 409
    assert ann.submit_form("/watchlist/remove", version=old["version"], line=2).status_code == 409
    assert len(read_queries(desk.watchlist)) == 3


def test_a_file_broken_by_hand_can_be_repaired(desk):
    ann = desk.create_user_client()
    desk.watchlist.write_text("keyword,query\nCoke,Coke OR\n")
    assert "Monitors cannot read this file" in ann.get("/watchlist").text
    submit_edit(ann, "text", text="keyword,query\r\nCoke,\r\n")
    assert read_queries(desk.watchlist) == ["Coke"]
