"""A small CSV as people save it, through pandas into fit: the clean result, or the likely cause."""

import io

import pytest

from tests.checks.models import assert_same_weights, fit, network

pd = pytest.importorskip("pandas")

CLEAN = "size,age,price\n1.5,10,3.25\n2.25,4,5.5\n0.75,31,1.5\n3.5,2,7.75\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def trained(text, tidy=lambda df: df, **options):
    df = tidy(pd.read_csv(io.StringIO(text), **options))
    model = network(features=None)
    fit(model, df.iloc[:, : max(1, df.shape[1] - 1)], df.iloc[:, -1], shuffle=False)
    return model


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("size", "größe").replace("price", "prix de l'année"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("1.5", '"1.5"'),
    ],
)
def test_files_that_need_nothing(text):
    assert_same_weights(trained(text), trained(CLEAN).get_weights())


@pytest.mark.parametrize(
    ("text", "first_try", "column", "advice", "fix"),
    [
        (CLEAN.replace(",", ";"), {}, "size;age;price", r'sep=";"\)', {"sep": ";"}),
        (CLEAN.replace(",", "\t"), {}, r"size\\tage", r'sep="\\t"', {"sep": "\t"}),
        (GERMAN, {}, "size;age;price", 'decimal=","', {"sep": ";", "decimal": ","}),
        (GERMAN, {"sep": ";"}, "size", 'decimal=","', {"sep": ";", "decimal": ","}),
        ("Houses\n" + CLEAN, {}, "Houses", "skiprows=1", {"skiprows": 1}),
        ("Houses,,\n" + CLEAN, {}, "Houses", "skiprows=1", {"skiprows": 1}),
        (
            CLEAN.replace("5\n", "5,\n"),
            {},
            "price",
            "index_col=False",
            {"index_col": False},
        ),
        (CLEAN.replace("\n", "\nm2,years,$\n", 1), {}, "size", r"=\[1\]", {"skiprows": [1]}),
        (CLEAN, {"header": None}, "0", "header", {}),
        (CLEAN + ",,\n", {}, "size", 'how="all"', {"tidy": lambda df: df.dropna(how="all")}),
        (CLEAN + "1,,2\n", {}, "age", r"df.dropna\(\)", {"tidy": pd.DataFrame.dropna}),
        (
            CLEAN + "1,?,2\n",
            {},
            "age",
            r"na_values=\['\?'\]",
            {"na_values": ["?"], "tidy": pd.DataFrame.dropna},
        ),
        (
            CLEAN.replace("\n", ",\n"),
            {},
            "Unnamed: 3",
            "axis=1",
            {"tidy": lambda df: df.dropna(axis=1, how="all")},
        ),
    ],
)
def test_the_error_names_the_column_and_a_fix_that_works(text, first_try, column, advice, fix):
    with pytest.raises(ValueError, match=f"(?s)column '{column}.*{advice}"):
        trained(text, **first_try)
    assert_same_weights(trained(text, **fix), trained(CLEAN).get_weights())


@pytest.mark.parametrize(
    ("cell", "cause"),
    [('"1,250"', "thousands"), ("1 250.5", "grouped"), ("$31", "unit"), ("2020-01-31", "date")],
)
def test_other_ways_to_write_a_number(cell, cause):
    with pytest.raises(ValueError, match=f"(?s)row 2, column 'age'.*{cause}"):
        trained(CLEAN.replace("31", cell))
