"""Rows and distinct values survive, or the file is refused with the row and the value."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mtum


@pytest.fixture
def read(tmp_path):
    def write_and_read(header, rows, **options):
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return mtum.read_table(tmp_path / "t.csv", **options)

    return write_and_read


@pytest.fixture
def column(read):
    return lambda cells, **options: read("id;x", [f"a;{cell}" for cell in cells], **options)["x"]


@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize("mark", [",", "\t", ", "])
@pytest.mark.parametrize(("opens", "closes"), [('"see', '5"'), ('"', '"'), ('"see', "x")])
def test_stray_quotes_never_swallow_rows(read, at, mark, opens, closes):
    rows = [[f"c{i}", "sms", "ok"] for i in range(30)]
    rows[4][at], rows[5 + 7 * at][at] = opens, closes
    with pytest.raises(ValueError, match="Row 6 .*unclosed quote"):
        read(mark.join("abc"), map(mark.join, rows))


def test_a_quoted_address_may_span_lines(read):
    table = read("id,address", [f'{i},"1 High St\nFlat {i}, Leeds"' for i in range(5)])
    assert table["address"][4] == "1 High St\nFlat 4, Leeds"


def test_summaries_are_listed_and_records_like_them_are_kept(read):
    rows = [f"good,sms,{i}" for i in range(20)]
    assert len(read("tier,offer,spend", [*rows, "average,sms,5"])) == 21
    assert len(read("plan,offer,spend", [*rows, "Total,sms,", "Total,sms,"])) == 22
    assert len(read("name,offer,spend", [*rows, "Ann Lee,sms,1", "Bo Ray,,"])) == 22
    table = read("Spring\ntier,offer,spend", [*rows, "Total,,190", "Source: CRM"])
    assert table.attrs["skipped_rows"] == {1: "Spring", 23: "Total | 190", 24: "Source: CRM"}
    with pytest.raises(ValueError, match="Row 4 .*'average'.* a record or a summary"):
        read("tier,spend", ["good,1", "poor,2", "average,5"])


def test_a_record_that_starts_like_a_summary_is_never_skipped(read):
    rows = [f"c{i},{'ab'[i % 2]},{i % 2}" for i in range(30)]
    assert read("name,offer,y", [*rows, "Total,a,1"])["name"].iloc[-1] == "Total"
    for summary in ("Total,,15", "Total,all,15"):
        assert len(read("name,offer,y", [*rows, summary])) == 30
    for unclear in ("Total,c,1", "Total,a,", "Total,a,15"):
        with pytest.raises(ValueError, match="Row 32 .* a record or a summary"):
            read("name,offer,y", [*rows, unclear])
    with pytest.raises(ValueError, match="a record or a summary"):
        read("firm,y", ["Shell,1", "Esso,0", "Total,1"])


@pytest.mark.parametrize(
    "cells",
    [["Ann Lee", "Bo Ray", "Cy Young"], ["Ann Lee", "Bo van Ray", "Cher"], ["12 High St"] * 3],
)
def test_one_column_is_not_split_at_its_spaces(read, cells):
    assert read("Full name", cells).to_dict("list") == {"Full name": cells}


def test_single_spaces_separate_words_from_numbers(read):
    assert read("offer y", ["a 1", "b 0"]).to_dict("list") == {"offer": ["a", "b"], "y": [1, 0]}


def test_a_short_row_is_padded_only_if_its_cells_cannot_have_moved(read):
    rows = [f"{i},sms,{20 + i},3,{100 + i}" for i in range(20)]
    assert read("id,offer,age,visits,spend", [*rows, "20,sms,40,3"])["spend"].count() == 20
    for count in (1, 8):
        with pytest.raises(ValueError, match="Row 22 .* 4 of 5 cells"):
            read("id,offer,age,visits,spend", rows + ["20,sms,3,120"] * count)


def test_columns_may_be_aligned_with_spaces(read):
    table = read("  id  offer     spend", ['   1  "a call"  1,5 ', "  20  none      12"])
    assert table.to_dict("list") == {"id": [1, 20], "offer": ["a call", "none"], "spend": [1.5, 12]}


@pytest.mark.parametrize(
    "cells",
    [
        [-1, *range(10**18, 10**18 + 70)],
        ["-1", *(f"{i:05}" for i in range(70))],
        [f"{10 + i}E{i % 4}" for i in range(70)],
        ["0", "1.1", "1.10"] * 9,
        ["NAT", "Nan", "NA", "INT"] * 9,
        [f"{i} k" for i in range(30)],
        ["7aB", "7Ab", "7AB", "7ab"] * 9,
    ],
)
def test_text_that_a_conversion_would_damage_is_kept(column, cells):
    assert column(cells).tolist() == list(map(str, cells))


@pytest.mark.parametrize("suffix", [" k", "k", ".50 CR", " kg", "%"])
def test_a_suffix_on_some_cells_is_never_dropped(column, suffix):
    try:
        found = column([f"{i}{suffix * (i % 3 == 1)}" for i in range(60)])
    except ValueError as error:
        assert f"row 3 has '1{suffix}'" in str(error)
    else:
        assert found[1] == f"1{suffix}"


def test_two_digit_years(column):
    born = column(f"13/03/{year}" for year in range(30, 90))
    assert born.dt.year.tolist() == list(range(1930, 1990))
    assert column(["13-Mar-60", "14-Mar-01"]).dt.year.tolist() == [1960, 2001]
    assert column(["13/03/99", "13/03/29"]).dt.year.tolist() == [1999, 2029]
    with pytest.raises(ValueError, match="'24-03-01', which may start with the year"):
        column(f"24-03-{day:02}" for day in range(1, 20))


def test_workbook_cells_keep_their_type_and_merged_cells_their_value(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["offer", "typed", "written"])
    for i in range(6):
        book.active.append([f"arm {i // 3}", "n/a" if i == 5 else 1.021 + i, f"{i},5"])
    book.active.merge_cells("A2:A4")
    book.save(tmp_path / "t.xlsx")
    for decimal in (None, ","):
        table = mtum.read_table(tmp_path / "t.xlsx", decimal=decimal)
        assert table["offer"].tolist() == ["arm 0"] * 3 + ["arm 1"] * 3
        np.testing.assert_allclose(table["typed"], [*(1.021 + np.arange(5)), np.nan])
        assert table["written"].tolist() == [i + 0.5 for i in range(6)]


def test_missing_and_text_apply_to_every_format(tmp_path):
    table = pd.DataFrame({"spend": [1.5, 999999, 3], "store": [1, 2, 3]})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        found = mtum.read_table(tmp_path / name, missing=[999999], text="store")
        assert found["spend"].isna().tolist() == [False, True, False]
        assert found["store"].dtype == "category"


def random_table(rng):
    n = int(rng.choice([3, 12, 150]))
    words = ["none", "5% off", "a;b", "c,d", 'a 5" pot', "two\nlines", "Łódź", "NAT", "mean", "x|y"]
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    kinds = {
        "count": rng.integers(-5, 5_000, n),
        "amount": rng.lognormal(3, 3, n).round(rng.integers(1, 6)),
        "tiny": rng.normal(size=n) * 1e-7,
        "card": rng.integers(10**17, 10**18, n),
        "zip": [f"0{code}" for code in rng.integers(1_000, 9_999, n)],
        "sku": [f"{a}E{b}" for a, b in rng.integers(1, 40, (n, 2))],
        "version": rng.choice(["1.1", "1.10", "2"], n),
        "label": rng.choice(words, n),
        "flag": rng.random(n) < 0.5,
        "day": days,
        "moment": days + pd.to_timedelta(rng.integers(0, 86_400, n), "s"),
    }
    table = pd.DataFrame({k: kinds[k] for k in rng.permutation(list(kinds))[: rng.integers(2, 7)]})
    for name in set(table.columns[1:]) & {"amount", "label", "day", "zip"}:
        table[name] = table[name].mask(np.arange(n) % 5 == 2)
    return table


def test_any_table_that_pandas_writes_comes_back_or_is_refused_by_name(tmp_path):
    refused = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        table, path = random_table(rng), tmp_path / f"{seed}.{'xlsx' if seed % 9 == 0 else 'csv'}"
        index = seed % 4 == 0
        if path.suffix == ".xlsx":
            table = table.astype({"card": str}) if "card" in table else table
            table.to_excel(path, index=index)
        else:
            table.to_csv(
                path,
                index=index,
                sep=rng.choice(list(",;\t|")),
                decimal=rng.choice(list(".,")),
                quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
                lineterminator=str(rng.choice(["\n", "\r\n"])),
                encoding=str(rng.choice(["utf-8", "utf-8-sig", "utf-16"])),
                date_format=rng.choice([None, "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"]),
            )
        try:
            found = mtum.read_table(path).iloc[:, int(index) :]
        except ValueError as error:
            assert "row " in str(error).lower(), seed
            refused += 1
            continue
        assert list(found) == list(table) and len(found) == len(table), seed
        for name, written in table.items():
            assert (pd.factorize(found[name])[0] == pd.factorize(written)[0]).all(), (seed, name)
            if written.dtype.kind == "f":
                np.testing.assert_allclose(found[name], written, rtol=1e-12, err_msg=str(seed))
            elif name in ("day", "moment", "count", "flag"):
                assert found[name].dropna().tolist() == written.dropna().tolist(), (seed, name)
    assert refused <= 5
