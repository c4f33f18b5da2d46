import gzip

import pandas as pd
import pytest

from pytest_autovi import CannotCheck
from pytest_autovi.data import text
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.reader import open_table

CLEAN = "price,city,sold\n1200.5,Oslo,2024-01-31\n-3.25,Pune,2024-02-01\n,Oslo,2024-03-02\n"
KINDS = dict.fromkeys(["price", "city", "sold"])


def read(tmp_path, content, name="d.csv", kinds=KINDS, **dialect):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return open_table(tmp_path / name, kinds, Dialect(**dialect)).read(kinds).reset_index(drop=True)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace("-3.25", "-3,25"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace(",", ";").replace("1200.5", "1\xa0200,5").replace("-3.25", "-3,25"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("-3.25", "($3.25)"),
        CLEAN.replace(",", ";").replace("1200.5", "1.200,50 €").replace("-3.25", "-3,25 €"),
        "Rent model,,\nExported,2026-03-31,\nRows,200,\n,,\n" + CLEAN,
        "Sales, by city\n\n" + CLEAN.replace("\n-", "\n,,\n\n-") + "\n\n",
        CLEAN.replace("price,city", "PRICE,City").replace("\n,Oslo", "\nNA,OSLO"),
        CLEAN.replace("2024-01-31", "31/01/2024")
        .replace("2024-02-01", "01/02/2024")
        .replace("2024-03-02", "02/03/2024"),
        CLEAN.replace("2024-01-31", "1/31/2024")
        .replace("2024-02-01", "2/1/2024")
        .replace("2024-03-02", "3/2/2024"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    frame = read(tmp_path, saved)
    assert frame.price.fillna(0).tolist() == [1200.5, -3.25, 0]
    assert frame.city.tolist() == ["Oslo", "Pune", "Oslo"]
    assert frame.sold.dt.strftime("%m-%d").tolist() == ["01-31", "02-01", "03-02"]


def test_gzip_and_parquet_read_alike(tmp_path):
    clean = read(tmp_path, CLEAN)
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "d.csv.gz").equals(clean)
    pd.testing.assert_frame_equal(
        read(tmp_path, clean.to_parquet(), "d.parquet"),
        clean,
        check_categorical=False,
        check_dtype=False,
    )


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("A title\n" + CLEAN.replace("-3.25", "unknown"), "line 4, column 'price' holds 'unknown'"),
        (CLEAN.replace("2024-02-01", "soon"), "line 3, column 'sold' holds 'soon'"),
        ("price,city,sold\n1,a,01/02/2024\n2,a,03/04/2024\n", "day first or month first"),
        ("price;city;sold\n1,200;a;\n3,400;a;\n", "decimal mark or group thousands"),
        (CLEAN.replace("Pune", "Pune, India"), "line 3 has more cells"),
        (CLEAN.replace("price", "prize"), "no column 'price'. Did you mean 'prize'"),
        (CLEAN.replace("sold", "price"), "2 columns called 'price'"),
        (CLEAN.replace("Oslo", "Malmö").encode("cp1252"), "isn't UTF-8"),
        (CLEAN.encode("utf-16"), "isn't UTF-8"),
        ("id,price,city,sold\n1,2,a,\n2,3,a,\nTotal,5,,\n", "line 4 is a total"),
        ("price,city,sold\n" + "2.5,a,\n" * 8 + "20,Sum,\n", "line 10 is a total"),
        ("price,city,sold\n" + "2.5,a,\n" * 8 + "20,,\n\n", "line 10 is a total"),
        ("price;city;sold\n1.559;a;01.2026\n586;a;11.2026\n", "decimal mark or group thousands"),
        ("price;city;sold\n1.559;a;0.25\n586;a;0.5\n", "decimal mark or group thousands"),
        ("price,city,sold\n1,a,\n2,a,\n3,a,\n$5,a,\n€6,a,\n", "isn't a number"),
        ("Exported,2026-03-31\nRows,2\ncost,town\n1,a\n", "header_row"),
        ("price,city,sold\n" + "2.5,a,\n" * 8 + "20,,\n\n,Source: us,\n", "line 10 is a total"),
        ("price,city,sold\n20,All,\n" + "2.5,a,\n" * 8, "line 2 is a total"),
        ("", "empty"),
        ("price,city,sold\n", "no rows"),
        ("1,2,3\n4,5,6\n", "no header"),
    ],
)
def test_an_ambiguous_or_broken_file_gets_a_message_naming_the_cause(tmp_path, content, why):
    with pytest.raises(CannotCheck, match=why):
        read(tmp_path, content)


def test_a_column_keeps_its_kind_from_batch_to_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BATCH_ROWS", 2)
    with pytest.raises(CannotCheck, match="line 4, column 'x' holds 'many'"):
        read(tmp_path, "x,y\n1,1\n2,1\nmany,1\nmany,1\n", kinds={"x": None})
    assert read(tmp_path, "x,y\na,1\nb,1\n1,1\n2,1\n", kinds={"x": None}).x.tolist() == [*"ab12"]


@pytest.mark.parametrize("name", ["d.parquet", "d.csv.gz", "d.pkl", "d.xlsx", "d.dta", "d.jsonl"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    with pytest.raises(CannotCheck, match="can't be read"):
        read(tmp_path, CLEAN, name)


@pytest.mark.parametrize(
    ("content", "option", "setting"),
    [
        (CLEAN.replace("\n,Oslo", "\n?,Oslo"), "missing", ("?",)),
        (CLEAN.replace("Oslo", "Malmö").encode("cp1252"), "encoding", "cp1252"),
        ("price;city;sold\n1.200;a;\n-3.118;a;\n5;a;\n", "decimal", ","),
        ("price,city,sold\n1,a,01/02/24\n2,a,03/04/24\n3,a,05/06/24\n", "day_first", True),
    ],
)
def test_the_option_that_a_message_names_reads_the_file(tmp_path, content, option, setting):
    with pytest.raises(CannotCheck, match=option):
        read(tmp_path, content)
    assert len(read(tmp_path, content, **{option: setting})) == 3


@pytest.mark.parametrize(
    "saved",
    [
        "price\n" + CLEAN,
        "Report,March\n" + CLEAN,
        CLEAN.replace("Pune", "a;b;c;d").replace("Oslo", "e;f;g;h"),
        CLEAN.replace("Pune", "price"),
        CLEAN.replace("sold\n", "sold,note,note\n"),
        CLEAN.replace("2024-01-31", "31/01/24")
        .replace("2024-02-01", "01/02/24")
        .replace("2024-03-02", "02/03/24"),
    ],
)
def test_titles_and_text_that_look_like_something_else_lose_no_row(tmp_path, saved):
    frame = read(tmp_path, saved)
    assert frame.price.fillna(0).tolist() == [1200.5, -3.25, 0]
    assert frame.sold.dt.strftime("%Y-%m").tolist() == ["2024-01", "2024-02", "2024-03"]


def test_a_stray_quote_is_refused_with_its_line(tmp_path):
    with pytest.raises(CannotCheck, match="stray quote on line 2"):
        read(tmp_path, CLEAN.replace("1200.5,Oslo", '1200.5,"Oslo').replace("\n,Oslo", '\n,Oslo"'))


def test_a_time_keeps_its_own_clock(tmp_path):
    assert read(
        tmp_path, "t,y\n2024-01-01 23:30:00-05:00,1\n", kinds={"t": None}
    ).t.dt.day.tolist() == [1]


def test_parquet_keeps_its_own_types(tmp_path):
    frame = pd.DataFrame(
        {"zip": ["02134", "10001"], "list": [[1], [2]], "code": pd.array([1, None], "Int64")}
    )
    kept = read(tmp_path, frame.to_parquet(), "d.parquet", {"zip": None, "code": "categories"})
    assert (kept.zip.tolist(), kept.code[0]) == (["02134", "10001"], "1")
    with pytest.raises(CannotCheck, match="holds lists"):
        read(tmp_path, frame.to_parquet(), "d.parquet", {"list": None})


WRITERS = {
    "d.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "d.ods": lambda frame, path: frame.to_excel(path, index=False),
    "d.feather": lambda frame, path: frame.to_feather(path),
    "d.jsonl.gz": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "d.dta": lambda frame, path: frame.to_stata(path, write_index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_read_as_the_clean_file(tmp_path, name):
    clean = read(tmp_path, CLEAN)
    WRITERS[name](clean, path := tmp_path / f"written.{name}")
    frame = read(tmp_path, path.read_bytes(), name)
    pd.testing.assert_frame_equal(frame, clean, check_categorical=False, check_dtype=False)


@pytest.mark.parametrize("name", WRITERS)
def test_a_mark_of_a_missing_value_works_in_any_format(tmp_path, name):
    WRITERS[name](read(tmp_path, CLEAN.replace("-3.25", "-999")), path := tmp_path / f"w.{name}")
    assert read(tmp_path, path.read_bytes(), name, missing=("-999",)).price.count() == 1


def test_a_label_does_not_turn_statas_numbers_into_categories(tmp_path):
    pd.DataFrame({"k": range(5)}).to_stata(
        path := tmp_path / "w.dta", value_labels={"k": {0: "no"}}
    )
    assert read(tmp_path, path.read_bytes(), "d.dta", {"k": None}).k.tolist() == [*range(5)]


def test_a_workbook_of_several_sheets_asks_which(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as book:
        for k in (1, 2):
            read(tmp_path, CLEAN)[:k].to_excel(book, sheet_name=f"week {k}", index=False)
    with pytest.raises(CannotCheck, match=r"Name one in sheet.*'week 1', 'week 2'"):
        read(tmp_path, path.read_bytes(), "d.xlsx")
    assert len(read(tmp_path, path.read_bytes(), "d.xlsx", sheet="week 2")) == 2


@pytest.mark.parametrize(("name", "said"), [("d.sav", "SPSS"), ("D.PNG", "a picture")])
def test_other_formats_are_refused_by_name(tmp_path, name, said):
    with pytest.raises(CannotCheck, match=said):
        read(tmp_path, b"\x89\0\1", name)


def test_an_outcome_may_be_yes_or_no_and_other_words_get_a_remedy_that_works(tmp_path):
    assert read(tmp_path, "y,x\nYes,1\nno,2\n", kinds={"y": "numbers"}).y.tolist() == [1, 0]
    with pytest.raises(CannotCheck, match="as 1 and 0, or yes and no"):
        read(tmp_path, "y,x\nleft,1\nstayed,2\n", kinds={"y": "numbers"})
