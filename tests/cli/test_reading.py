import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import datasets
from brian_tdsrc.cli import reading
from brian_tdsrc.cli.reading import read_series
from brian_tdsrc.series import find_step, following_times

ROWS = "2024-01-30,1.5,-2\n2024-01-31,2.25,1300.5\n2024-02-01,3,4\n"
PLAIN = "date,a,b\n" + ROWS
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
VALUES = [[1.5, -2], [2.25, 1300.5], [3, 4]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "données (1).CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(str(path), **options)[0]

    return read


def timed(times):
    return "when,x\n" + "".join(f"{time},{i % 2}\n" for i, time in enumerate(times))


SAME_TABLE = {
    "plain": PLAIN,
    "BOM and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "spaces": PLAIN.replace(",", "   "),
    "padding": PLAIN.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1300", "1.300"),
    "thousands spaces": SEMICOLONS.replace("1300", "1\u00a0300").encode("cp1252"),
    "thousands commas": PLAIN.replace("1300.5", '"1,300.5"'),
    "accountants": PLAIN.replace("-2\n", "(2)\n"),
    "typographic minus": PLAIN.replace("-2\n", "\u22122\n"),
    "full-width digits": PLAIN.replace("1.5", "\uff11\uff0e\uff15"),
    "serial dates": "Date,a,b\n45321,1.5,-2\n45322,2.25,1300.5\n45323,3,4\n",
    "title": "River gauge; 2024,,\n,,\n" + PLAIN,
    "export details": "Exported,2024-03-01\nStation,12\n" + PLAIN,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "groups": ",Gauges,\n" + PLAIN,
    "units": "date,a,b\nUTC,m/s,[Pa]\n" + ROWS,
    "empty rows": PLAIN.replace("-2\n", "-2\n\n,,\n  \n") + ",,\n",
    "station block": "id,lat,lon,height\n123,46.9,7.4,540\n\n" + PLAIN,
    "named station": "station,lat,lon\nBern,46.9,7.4\n" + PLAIN,
    "spaces before quotes": PLAIN.replace(",", ", ").replace("1300.5", '"1,300.5"'),
    "names on two lines": PLAIN.replace("a,b", '"a\n","\nb"'),
    "code fence": f"```csv\n{PLAIN}```\n",
    "long preamble": "# a comment, of 7 words; or so\n" * 80 + PLAIN,
    "note below": PLAIN + "\nSource: our gauge\n",
    "empty column": PLAIN.replace("\n", ",\n"),
    "remarks": PLAIN.replace("\n", ',"seen, twice\nover"\n'),
    "row numbers": ",date,a,b\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS.split())),
    "date in parts": "year,month,day,a,b\n"
    + ROWS.replace("4-0", "4,").replace("-3", ",3").replace("-0", ","),
}


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_ways_of_saving_one_table(read, variant):
    series = read(SAME_TABLE[variant])
    assert_array_equal(series, VALUES)
    assert list(series) == ["a", "b"]
    assert list(series.index) == list(pd.date_range("2024-01-30", periods=3))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["Température", "Höhe °C", "m³/s", "µV", "año", "€"])
def test_names_keep_their_accents(read, name, encoding):
    assert list(read(f"{name}\n1\n5\n2\n".encode(encoding))) == [name]


@pytest.mark.parametrize(
    ("content", "names", "values"),
    [
        ("1.5\n2\n-3", ["column 1"], [[1.5], [2], [-3]]),
        ("Title\n\nflow rate\n1,5\n2\n-3,25\n", ["flow rate"], [[1.5], [2], [-3.25]]),
        ("flow\r\r\n1\r\r\n5\r\r\n2\r\r\n", ["flow"], [[1], [5], [2]]),
        ("```\nx\n1\n5\n\uff0d2\n```\n", ["x"], [[1], [5], [-2]]),
        ("x\n1\n5\n2\n\n\n", ["x"], [[1], [5], [2]]),
        ("x,y\n1,5\n\n4,2\n3,7\n,\n", ["x", "y"], [[1, 5], [4, 2], [3, 7]]),
        ("x,y\n1,5\n4,2\n3,7\n", ["x", "y"], [[1, 5], [4, 2], [3, 7]]),
        ("x,x\n1,5\n4,2\n3,7\n", ["x", "x (2)"], [[1, 5], [4, 2], [3, 7]]),
        ("# x y\n1e0 5e0\n4e0 2e0\n3e0 7e0\n", ["x", "y"], [[1, 5], [4, 2], [3, 7]]),
        (",0\n0,1.5\n1,4\n2,3\n", ["0"], [[1.5], [4], [3]]),
        ("0,1.5\n0.1,4\n0.2,3\n", ["column 2"], [[1.5], [4], [3]]),
        ("x\n1.234\n2.345\n1.111\n", ["x"], [[1.234], [2.345], [1.111]]),
    ],
)
def test_small_tables(read, content, names, values):
    series = read(content)
    assert list(series) == names
    assert_array_equal(series, values)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    n_columns=st.integers(1, 4),
    dialect=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    dated=st.booleans(),
    exponent=st.integers(-30, 12),
)
def test_numbers_come_back_exactly(tmp_path_factory, n_columns, dialect, dated, exponent):
    values = np.random.default_rng(0).normal(size=(20, n_columns)) * 10.0**exponent
    table = pd.DataFrame(values, pd.date_range("2020", periods=20, freq="h")).add_prefix("c")
    path = tmp_path_factory.mktemp("table") / "table.csv"
    table.to_csv(path, sep=dialect[0], decimal=dialect[1], index=dated)
    assert_array_equal(read_series(str(path))[0], values)


@pytest.mark.parametrize(
    ("step", "start", "form"),
    [
        ("MS", "1749-01-01", "%Y-%m"),
        ("MS", "2020-01-01", "%d/%m/%Y"),
        ("MS", "2020-01-01", "%m/%d/%Y"),
        ("MS", "2020-01-01", "%b %Y"),
        ("MS", "2020-01-01", "%B %Y"),
        ("6h", "2020-01-10", "%d.%m.%Y %H:%M"),
        ("MS", "2020-01-01", "%Y%m"),
        ("ME", "2020-01-31", "%d.%m.%Y"),
        ("3MS", "2020-01-01", "%Y-%m-%d"),
        ("12MS", "1990-01-01", "%Y-%m-%d"),
        (pd.DateOffset(months=1), "2020-01-15", "%d %b %Y"),
        ("B", "2024-01-01", "%m/%d/%y"),
        ("D", "2024-01-01", "%Y%m%d"),
        ("28D", "2024-01-01", "%Y-%m-%d"),
        ("7D", "2024-01-01", '"%B %d, %Y"'),
        ("6h", "2024-01-30", "%m/%d/%Y %I:%M %p"),
        ("250ms", "2024-01-30", "%Y-%m-%dT%H:%M:%S.%f"),
        ("h", pd.Timestamp("2024-03-30 20:00", tz="Europe/Paris"), "%Y-%m-%d %H:%M%z"),
    ],
)
def test_dates_come_with_the_step_that_continues_them(read, step, start, form):
    dates = pd.date_range(start, periods=26, freq=step)
    index = read(timed(dates[:-1].strftime(form))).index
    assert [*index, *following_times(index, 1)] == list(dates)


def test_date_and_hour_in_two_columns(read):
    series = read("day,hour,x\n2024-01-31,22:00,1\n2024-01-31,23:00,5\n2024-02-01,00:00,2\n")
    assert list(series.index) == list(pd.date_range("2024-01-31 22:00", periods=3, freq="h"))


def test_quarters_are_dated_by_their_first_month(read):
    index = read(timed(["1990Q3", "1990Q4", "1991Q1"])).index
    assert list(index) == list(pd.date_range("1990-07", periods=3, freq="QS"))


def test_rounded_times_are_made_even(read):
    years = 1749 + (np.arange(40) + 0.5) / 12
    assert_allclose(read(timed(years.round(3))).index, years, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("date,a\n", "no rows"),
        (",0\n", "three numbers"),
        (b"PK\x03\x04\x14\0\0\0\x08\0", "Save it as CSV"),
        (PLAIN.replace("1.5", ""), "line 2, column 'a': '' is a gap"),
        (PLAIN.replace("1.5,-2\n", "n/a,-2\n\n"), "line 2, column 'a': 'n/a' is a gap"),
        (PLAIN.replace(",3,4", ",3"), "line 4, column 'b': '' is a gap"),
        (PLAIN.replace("2.25", "2²"), "line 3.* not a number"),
        (PLAIN.replace("2.25", "1e999"), "line 3.* too large"),
        (PLAIN.replace("2.25", "2,25"), "line 3 has more cells"),
        (PLAIN.replace("1.5", '"1.5'), "line 2.*quote"),
        (SEMICOLONS.replace("2,25", "2.25"), "line 3.*decimal mark"),
        (PLAIN + "Total,6.75,1302.5\n", "line 5.*'Total'"),
        ("x\nNaN\n1\n5\n2\n", "line 2.* gap"),
        ("x\nabout 3\n1\n5\n2\n", "line 2.* not a number"),
        ("x\n1\n5\n2\nNaN\n", "line 5.* gap"),
        ("x\n1\n5\n\n2\n", "line 4 is empty"),
        ("1,5\n2,25\n3,5\n", "line 1.*--delimiter"),
        ("x;y\n1.234;5\n2.345;1\n1.111;2\n", "line 2.*--decimal"),
        ("x\ty\n1,234\t5\n2,345\t1\n1,111\t2\n", "line 2.*--decimal"),
        (timed(["01/01/2024", "01/02/2024", "01/03/2024"]), "line 3.*--date-format"),
        (timed([2024, 2023, 2022]), "line 3.*does not come after"),
        (timed(["2024-01", "2024-02", "2024-02", "2024-03"]), "line 4.*does not come after"),
        (timed(["2024-01", "2024-03", "2024-04", "2024-05"]), "line 3.*--ignore-times"),
        (timed([*range(20), *range(21, 40)]), "line 22.*--ignore-times"),
    ],
)
def test_trouble_is_named_with_its_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def rows(header, *columns, delimiter=","):
    return "".join(
        f"{delimiter.join(map(str, row))}\n" for row in [header, *zip(*columns, strict=True)]
    )


DAYS = ["2024-01-30", "2024-01-31", "2024-02-01"]
DOTTED = ["30.01.2024", "31.01.2024", "01.02.2024"]
VISITORS, THOUSANDS = ["834", "1.031", "990"], ["2.834", "1.031", "3.990"]


@pytest.mark.parametrize(
    ("content", "option", "values"),
    [
        (rows(["Datum", "Besucher"], DOTTED, VISITORS, delimiter=";"), ",", [834, 1031, 990]),
        (rows(["Datum", "Besucher"], DAYS, THOUSANDS, delimiter=";"), ",", [2834, 1031, 3990]),
        (rows(["Datum", "Besucher"], DOTTED, THOUSANDS, delimiter="\t"), ",", [2834, 1031, 3990]),
        (rows(["Datum", "Besucher"], DAYS, VISITORS, delimiter="\t"), ",", [834, 1031, 990]),
        (rows(["Datum", "Besucher"], DAYS, VISITORS), ",", [834, 1031, 990]),
        (rows(["Besucher"], VISITORS), ",", [834, 1031, 990]),
        (rows(["Besucher"], VISITORS), ".", [834, 1.031, 990]),
        (rows(["day", "x"], DAYS, ['"20,630"', 21, '"19,500"']), ",", [20.63, 21, 19.5]),
        (rows(["day", "x"], DAYS, ['"20,630"', 21, '"19,500"']), ".", [20630, 21, 19500]),
        ('x\n"20,630"\n"21,000"\n"19,500"\n', ",", [20.63, 21, 19.5]),
        ("x\n20,630\n21,000\n19,500\n", ".", [20630, 21000, 19500]),
    ],
)
def test_decimals_or_thousands_is_never_guessed(read, content, option, values):
    with pytest.raises(ValueError, match=r"line \d.*decimals or thousands.*--decimal"):
        read(content)
    assert_array_equal(read(content, decimal=option).squeeze(), values)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("Temperatur, C\n20,63\n21,4\n19,85\n", [20.63, 21.4, 19.85]),
        ("Temperatur,°C\n20,63\n21,4\n19,85\n", [20.63, 21.4, 19.85]),
        ("Temperatur,innen\n20,63\n21,04\n19,85\n", [20.63, 21.04, 19.85]),
        ("Messung 3\n\nPreis, EUR\n-20,63\n21,4\n19,85\n", [-20.63, 21.4, 19.85]),
        ("daily sales\n1 250\n3 100\n2 075\n", [1250, 3100, 2075]),
    ],
)
def test_one_column_or_two_is_never_guessed(read, content, values):
    with pytest.raises(ValueError, match=r"one number or several.*--delimiter ';'"):
        read(content)
    assert_array_equal(read(content, delimiter=";").squeeze(), values)


@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("dtype", [float, int])
def test_numbered_names_are_not_taken_for_a_sample(read, n_columns, dtype):
    values = np.random.default_rng(0).uniform(0, 99, (20, n_columns)).astype(dtype)
    content = pd.DataFrame(values).to_csv(index=False)
    with pytest.raises(ValueError, match=r"line 1.*(--header-line 1, or 0|one number or several)"):
        read(content)
    assert_array_equal(read(content, header_line=1), values)
    assert_array_equal(read(content, header_line=0, delimiter=","), [range(n_columns), *values])
    assert_array_equal(read(pd.DataFrame(values).to_csv()), values)


@pytest.mark.quick_cases(6)
@pytest.mark.parametrize("ignore_times", [False, True])
@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DOTTED,
        ["2024M11", "2024M12", "2025M01"],
        ["2024Q4", "2025Q1", "2025Q2"],
        ["Q4 2024", "Q1 2025", "Q2 2025"],
        ["2024-W52", "2025-W01", "2025-W02"],
        ["Jan 2024", "Feb 2024", "Mar 2024"],
        ["Dec-68", "Jan-69", "Feb-69"],
        [20240130, 20240131, 20240201],
    ],
)
def test_dates_that_are_newest_first_are_read_upwards(read, times, ignore_times):
    expected = read(rows(["date", "x"], times, [5, 1, 2]), ignore_times=ignore_times)
    with pytest.warns(UserWarning, match="newest row is first"):
        series = read(rows(["date", "x"], times[::-1], [2, 1, 5]), ignore_times=ignore_times)
    assert list(series["x"]) == [5, 1, 2]
    assert list(series.index) == list(expected.index)


@pytest.mark.parametrize("ignore_times", [False, True])
@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("year", [2022, 2023, 2024]),
        ("time", [-0.2, -0.15, -0.1]),
        ("week", ["W9", "W10", "W11"]),
        ("period", ["FY2022", "FY2023", "FY2024"]),
        ("half", ["H2 2023", "H1 2024", "H2 2024"]),
        ("Tag", ["30. März 2024", "31. März 2024", "1. Mai 2025"]),
    ],
)
def test_other_labels_that_count_down_are_refused(read, name, labels, ignore_times):
    series = read(rows([name, "x"], labels, [5, 1, 2]), ignore_times=ignore_times)
    assert list(series["x"]) == [5, 1, 2]
    with pytest.raises(ValueError, match=r"line 3.*oldest first"):
        read(rows([name, "x"], labels[::-1], [2, 1, 5]), ignore_times=ignore_times)


def test_ignored_times_are_one_step_a_row(read):
    local = ["2024-10-27 01:30", "2024-10-27 02:00", "2024-10-27 02:30", "2024-10-27 02:00"]
    series = read(timed([*local, "2024-10-29 09:00"]), ignore_times=True)
    assert (list(series["x"]), find_step(series.index)) == ([0, 1, 0, 1, 0], 1)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("week,sales\nW1,5\nW2,7\nW3,6\nTotal,18\n", {}),
        ("week,sales\nW1,5\nW2,7\nW3,6\nAverage,6\n", {}),
        ("week,sales\nW1,5\nW2,7\nW3,6\nSubtotal,18\nW4,3\n", {}),
        ("week,sales\nW1,5\nW2,7\nW3,6\nYhteensä,18\n", {}),
        ("week,sales\nW1,5\nW2,7\nW3,6\n,18\n", {}),
        ("sales\n5.1\n7.2\n6.3\n18.6\n", {}),
        ("sales,week\n5,W1\n7,W2\n6,W3\n18,Total\n", {}),
        (PLAIN + "Total,6.75,1302.5\n", {"ignore_times": True}),
        (PLAIN + ",6.75,1302.5\n", {"ignore_times": True}),
        ("year,x\n2021,5\n2022,7\n2023,6\nTotal,18\n", {"ignore_times": True}),
    ],
)
def test_a_row_of_totals_is_not_a_sample(read, content, options):
    with pytest.raises(ValueError, match=r"line 5.*(not a sample|total of the rows)"):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("x\n\n1\n5\n2\n", 2),
        ("x\n1\n5\n2\n\n", 5),
        ("x\r\n1\r\n5\r\n2\r\n\r\n", 5),
        ('x\n""\n1\n5\n2\n', 2),
        ('x\n1\n5\n2\n""\n""\n', 5),
        ("x\n1\n\n5\n\n2\n", 3),
        ("x,y\n,\n1,7.5\n5,3\n2,4\n", 2),
        ("x,y\n1,7.5\n,\n5,3\n2,4\n", 3),
    ],
)
def test_an_empty_row_without_times_may_be_a_missing_sample(read, content, line):
    with pytest.raises(ValueError, match=f"line {line} is empty.*--ignore-times"):
        read(content)
    assert list(read(content, ignore_times=True)["x"]) == [1, 5, 2]


@pytest.mark.parametrize("name", ["t", "T (s)", "t_ms", "seconds", "Zeit", "unix_time", "when"])
def test_jittered_times_are_not_a_channel(read, name):
    generator = np.random.default_rng(0)
    times, values = (
        0.1 * (np.arange(300) + generator.uniform(-0.1, 0.1, 300)),
        generator.random(300),
    )
    series = read(rows([name, "x"], times, values))
    assert_array_equal(series, values[:, None])
    assert_allclose(np.diff(series.index), 0.1, rtol=1e-3)


def test_a_temperature_named_t_is_a_channel(read):
    values = np.random.default_rng(0).normal(20, 3, (50, 2))
    assert_array_equal(read(rows(["T", "p"], *values.T)), values)


@pytest.mark.parametrize(
    ("header", "form", "step", "start"),
    [
        ("year,quarter", lambda t: f"{t.year},{t.quarter}", "QS", "1990-07"),
        ("Year,Quarter", lambda t: f"{t.year},Q{t.quarter}", "QS", "1990-07"),
        ("year,month", "%Y,%b", "MS", "1990-11"),
        ("month,year", "%B,%Y", "MS", "1990-11"),
        ("year,week", "%G,%V", "7D", "2020-11-02"),
        ("date,hour", lambda t: f"{t.date()},{t.hour}", "h", "2024-01-31 20:00"),
        ("date,hour,minute", "%d/%m/%Y,%H,%M", "30min", "2024-01-31 20:00"),
        ("year,month,day,hour", "%Y,%m,%d,%H", "6h", "2024-01-31"),
        ("month", "%b-%y", "MS", "1968-06"),
        ("month", "%YM%m", "MS", "2023-06"),
        ("date", "%m/%d/%y", "D", "1968-12-20"),
    ],
)
def test_dates_in_parts_and_across_1969(read, header, form, step, start):
    dates = pd.date_range(start, periods=30, freq=step)
    cells = dates.map(form) if callable(form) else dates.strftime(form)
    series = read(rows([header, "x"], cells, np.arange(30) % 7))
    assert (list(series), list(series.index)) == (["x"], list(dates))


def test_hour_24_is_the_end_of_its_day(read):
    series = read("date,hour,x\n2024-01-31,23,1\n2024-01-31,24,5\n2024-02-01,1,2\n")
    assert list(series.index) == list(pd.date_range("2024-01-31 23:00", periods=3, freq="h"))


@pytest.mark.parametrize("step", ["D", "B", "7D", "MS"])
@pytest.mark.parametrize("start", ["2024-03-01", "2024-10-01"])
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S%z", None])
def test_days_keep_their_hour_across_a_clock_change(read, step, start, form):
    dates = pd.date_range(start, periods=41, freq=step, tz="Europe/Paris")
    index = read(timed(dates[:-1].strftime(form) if form else dates[:-1])).index
    assert index[-1] == dates[-2]
    continued = index.append(following_times(index, 1))
    assert list(continued.tz_localize(None)) == list(dates.tz_localize(None))


def test_a_block_that_looks_like_the_table_needs_the_header_line(read):
    content = "lat,lon\n46.9,7.4\n\nx,y\n1,7.5\n5,3\n2,4\n"
    with pytest.raises(ValueError, match=r"line 4.*--header-line"):
        read(content)
    assert_array_equal(read(content, header_line=4), [[1, 7.5], [5, 3], [2, 4]])


def test_lines_are_counted_through_quoted_line_breaks(read):
    with pytest.raises(ValueError, match=r"line 6, column 'x'"):
        read('x,note\n1,"a\nb"\n5,"c\nd"\n?,e\n2,f\n')
    with pytest.raises(ValueError, match=r"line 3 opens a quote that swallows"):
        read('x,note\n1,a\n5,"b\n7,c"\n2,d\n4,e\n')


@pytest.mark.parametrize(
    "remarks",
    [
        ["moved 3 m", "", "", "", ""],
        ["10 mg", "10 mg", "10 mg", "5 mg", "5 mg"],
        ["2024-05-01", "ok", "2023-01-01", "ok", "ok"],
    ],
)
def test_remarks_say_nothing_about_the_order(read, remarks):
    assert list(read(rows(["remark", "x"], remarks, [1, 5, 2, 7, 4]))["x"]) == [1, 5, 2, 7, 4]


def test_a_date_format_that_does_not_fit_is_not_replaced(read):
    with pytest.raises(ValueError, match=r"line 2.*cannot be read as a date"):
        read(PLAIN, date_format="%d/%m/%Y")


@pytest.mark.parametrize("options", [{}, {"header_line": 1}])
@pytest.mark.parametrize(
    ("labels", "cell"),
    [
        *((["W1", "W2", "W3", "W4"], cell) for cell in ["", "n/a", "-", "about 5", "closed"]),
        *((["Mon", "Tue", "Wed", "Thu"], cell) for cell in ["", "NaN", "-", "about 5"]),
    ],
)
def test_a_damaged_first_row_is_not_taken_for_names_or_units(read, labels, cell, options):
    with pytest.raises(ValueError, match=f"line 2, column 'sales': '{cell}' is"):
        read(rows(["label", "sales"], labels, [cell, 5, 9, 2]), **options)


def test_times_can_show_the_decimal_mark(read):
    content = "t;v\n0;-67.754\n0.01;-65.120\n0.02;-66.003\n"
    assert list(read(content)["v"]) == [-67.754, -65.12, -66.003]
    assert list(read(content.replace(".", ","))["v"]) == [-67.754, -65.12, -66.003]


def test_options_settle_what_is_ambiguous(read):
    assert_array_equal(read("1,5\n4,25\n3,5\n", delimiter=";"), [[1.5], [4.25], [3.5]])
    assert_array_equal(read("1,5\n4,25\n3,5\n", delimiter=","), [[1, 5], [4, 25], [3, 5]])
    assert read("x;y\n1.234;5\n2.345;1\n1.111;2\n", decimal=",").iloc[0, 0] == 1234
    dates = timed(["01/01/2024", "01/02/2024", "01/03/2024"])
    assert read(dates, date_format="%d/%m/%Y").index[-1] == pd.Timestamp("2024-03-01")
    assert list(read(timed(["2024-01", "2024-03", "2024-04"]), ignore_times=True).index) == [
        0,
        1,
        2,
    ]
    assert list(read("date,2020,2021\n" + ROWS, header_line=1)) == ["2020", "2021"]
    assert list(read("x,n\n5,1\n2,2\n7,3\n", time="n").index) == [1, 2, 3]


def test_columns_are_chosen_by_name_or_position(read):
    assert list(read(PLAIN, columns=["B", "2"])) == ["b", "a"]
    assert list(read(PLAIN.replace("2.25", "?"), columns=["b"])) == ["b"]
    with pytest.raises(ValueError, match=r"no column 'c'. There are .'date', 'a', 'b'"):
        read(PLAIN, columns=["c"])


def test_numpy_files(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, VALUES)
    assert_array_equal(read_series(str(path), columns=["2"])[0], [[-2], [1300.5], [4]])
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="not a NumPy file"):
        read_series(str(path))
    for bad, message in [([1, np.nan], "NaN at row 1"), ([{}], "plain numbers")]:
        np.save(path, bad)
        with pytest.raises(ValueError, match=message):
            read_series(str(path))


def test_built_in_data_sets():
    assert_array_equal(read_series("mackey_glass")[0]["x"], datasets.mackey_glass(5000))
    with pytest.raises(ValueError, match=r"no such file.*'sunspots'"):
        read_series("sunspot.csv")


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="limit is 10"):
        read(PLAIN)
