// Which cells of a column are one category.
#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

using Labels = std::vector<std::string>;

/// A table whose target, and then whose input, goes through `cells` over and over.
std::string cycling(const Labels& cells, const char* header = "y,x") {
  return lines_of(header, 240, [&](int i) { return fmt::format("{},{}.5", cells[i % cells.size()], i); });
}

Labels classes(const Labels& cells, std::optional<Case> letter_case = {}) {
  return prepared(cycling(cells), {.targets = {"y"}, .table = {.letter_case = letter_case}}).encoding.classes;
}

Feature input(const Labels& cells, const Labels& categorical = {}) {
  return prepared(cycling(cells, "a,y"), {.targets = {"y"}, .categorical = categorical}).encoding.inputs[0];
}

/// `cells`, with `usual` added until there are `size`.
Labels mostly(const Labels& usual, size_t size, Labels cells) {
  while (cells.size() < size) cells.push_back(usual[cells.size() % usual.size()]);
  return cells;
}

}  // namespace

TEST_CASE("letter case that means something keeps values apart") {
  for (const Labels& cells : {Labels{"A", "a", "B", "b"},
                              {"hAd", "had", "hId", "hid"},
                              {"AA", "Aa", "aa"},
                              {"MW", "mW", "kW"},
                              {"Б", "б", "Г", "г"}}) {
    CHECK(classes(cells).size() == cells.size());
    CHECK(input(cells).categories.size() == cells.size());
  }
  CHECK(input(mostly({"AA"}, 40, {"Aa"})).categories.size() == 2);
  CHECK(noted(prepared(cycling({"hid", "hId"}), no_split).notes,
              {"\"hId\" (120), \"hid\" (120)", "`letter_case = ignore`"}));
  CHECK(classes({"A", "a", "B", "b"}, Case::ignore).size() == 2);

  const Model model =
      model_for(prepared(cycling({"hid", "hId", "had"}, "a,y"), no_split).encoding, "linear()");
  Notes notes;
  const std::vector<double> y = values(model.predict(table_of("a\nhid\nhId\nHID\n"), &notes));
  CHECK(y[0] != y[1]);
  CHECK(noted(notes, {"1 unseen", "HID"}));
}

TEST_CASE("sloppy case gives the result of a clean file, and each merge is reported") {
  const Prepared sloppy = prepared(cycling({"yes", "no", "Yes", "NO", "YES", "no", "yes", "No"}), no_split);
  CHECK(same_examples(sloppy, prepared(cycling({"yes", "no"}), no_split)));
  CHECK(sloppy.encoding.classes == Labels{"no", "yes"});
  CHECK(noted(sloppy.notes, {"merged", "\"YES\" (30), \"Yes\" (30), \"yes\" (60)"}));
  CHECK(noted(sloppy.notes, {"merged", "\"NO\" (30), \"No\" (30), \"no\" (60)"}));
  CHECK(classes({"M", "m", "F", "f"}).size() == 2);
  CHECK(classes({"iPhone", "iphone", "IPHONE", "Pixel"}).size() == 2);
  CHECK(classes({"New York", "new york", "US", "us"}).size() == 2);
  CHECK(classes(mostly({"A", "B"}, 80, {"a", "b"})) == Labels{"A", "B"});
  CHECK(classes({"yes", "Yes", "no"}, Case::match).size() == 3);
}

TEST_CASE("case that could be either is an error, in a column that is used") {
  for (const Labels& cells :
       {Labels{"Co", "CO", "Fe"}, {"a", "A", "other", "Other"}, mostly({"A", "B"}, 20, {"a", "b"})}) {
    CHECK_FAILS(classes(cells), "E_DATA", "\"y\"", "`letter_case = match`", "`letter_case = ignore`");
    CHECK_FAILS(input(cells), "E_DATA", "\"a\"", "`letter_case");
  }
  const auto remark = [](int i) { return i > 1 ? fmt::format("remark {}", i) : i == 0 ? "Co" : "CO"; };
  CHECK(with_column("a", remark).encoding.inputs.size() == 1);
}

TEST_CASE("Unicode forms and spaces give the result of a clean file") {
  const Prepared forms =
      prepared(cycling({"Évry", "New York", "ABC", "Vi\u1EC7t", "E\u0301vry", "New\u00A0York", "ＡＢＣ",
                        "Viê\u0323t", "\u200EÉ\u00ADvry", "New  York\u2003", "ABC", "Vie\u0323\u0302t"}),
               no_split);
  CHECK(same_examples(forms, prepared(cycling({"Évry", "New York", "ABC", "Vi\u1EC7t"}), no_split)));
  CHECK(classes({"m²", "m2", "cote", "côte", "côté"}).size() == 5);
}

TEST_CASE("codes that look like numbers stay apart") {
  const Labels codes = {"3.1", "3.10", "7", "007", "300", "3E2", "1", "1.000"};
  CHECK(input(codes, {"a"}).categories.size() == codes.size());
  CHECK(input({"12", "12.0", "12.00", "12", "5"}, {"a"}).categories == Labels{"5", "12"});
  CHECK(input({"1E2", "100", "1E02", "A7", "B7"}).categories.size() == 5);
  const Labels long_codes = {"1234567890123456781", "1234567890123456782", "1234567890123456783"};
  CHECK(input(long_codes).categories == long_codes);
  CHECK(classes(long_codes) == long_codes);

  const Model model = model_for(
      prepared(cycling(codes, "a,y"), {.targets = {"y"}, .categorical = {"a"}}).encoding, "linear()");
  CHECK(same_bits(model.predict(Model::Row{{"a", "3,10"}, {"b", ""}}), model.predict(Tensor({3.0}, {1, 1}))));
  CHECK(csv_of(model, "a,b\n007,1.50\n", {"a,b"}).starts_with("a,b,y\n007,1.50,"));
}

TEST_CASE("NA is a value among its like, and missing elsewhere") {
  CHECK(classes({"EU", "NA", "SA"}) == Labels{"EU", "NA", "SA"});
  CHECK(classes({"Cl", "Na", "Mg", "K"}).size() == 4);
  CHECK(classes({"yes", "no", "NA"}).size() == 2);
  CHECK(classes(mostly({"MALE", "FEMALE"}, 40, {"NA"})).size() == 2);
  CHECK_FAILS(classes({"APAC", "EMEA", "NA"}), "E_DATA", "NA may be a class", "`categorical`");
  CHECK(prepared(cycling({"APAC", "EMEA", "NA"}), {.targets = {"y"}, .categorical = {"y"}})
            .encoding.classes.size() == 3);
  const Feature region = input({"EU", "NA", "SA", "", "N/A"});
  CHECK(region.categories == Labels{"EU", "NA", "SA"});
  CHECK(region.indicator);
  CHECK(input({"1", "2", "NA"}, {"a"}).categories == Labels{"1", "2"});
}

TEST_CASE("signs alone are labels, and no formula") {
  const std::string text = cycling({"+", "-"});
  const std::string csv = csv_of(model_for(prepared(text, no_split).encoding), text, {"y"});
  CHECK(csv.starts_with("y,y,p_+,p_-\n+,"));
  CHECK(csv.find('\'') == std::string::npos);
}

TEST_CASE("given its own encoding, prepare gives the same examples") {
  const TempFolder folder;
  const DataSource shops{fixture("model/fixtures/format1/shops.csv")};
  for (const DataOptions& options :
       {DataOptions{.targets = {"y"}, .categorical = {"code,kind"}, .table = {.letter_case = Case::match}},
        {.targets = {"label"}, .ignore = {"kind"}},
        {.targets = {"code"}, .ignore = {"kind"}, .classify = true, .valid_fraction = 0.3},
        {.targets = {"1"}, .ignore = {"kind"}, .window = 2, .valid_fraction = 0.3}}) {
    const Prepared fitted = prepare(shops, options);
    model_for(fitted.encoding, "flatten(); linear()").save(folder / "m");
    const Encoding stored = read_model_info(folder / "m").encoding;
    CHECK(same_examples(prepare(shops, options, &stored), fitted));
  }
}
