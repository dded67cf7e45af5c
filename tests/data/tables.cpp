// The ways in which one table may be saved, and the tables that cannot be read.
#include <zlib.h>

#include <random>

#include <xtape/option_spelling.hpp>

#include "samples.hpp"

using namespace xtape;
using namespace xtape::testing;

TEST_CASE("a table gives the same examples however it was saved") {
  const std::string clean = bicycles(), semicolons = replaced(clean, ",", ";");
  const std::string german = replaced(semicolons, ".", ",");
  const std::vector<std::string> variants = {
      semicolons,
      german,
      replaced(german, ";1000,5", ";1.000,5"),
      replaced(german, ";1000,5", ";1\u00A0000,5 €"),
      replaced(clean, ",1000.5", ",\"$1,000.50\""),
      replaced(clean, ",1000.5", ",1.0005E+03"),
      replaced(clean, ",", "\t"),
      replaced(clean, ",", "|"),
      replaced(clean, ",", "   "),
      replaced(clean, ",", " , "),
      "# " + replaced(clean, ",", " "),
      "# " + clean,
      replaced(clean, "\n", "\r\n"),
      replaced(clean, "\n", "\r"),
      replaced(clean, "\n", ",\n"),
      replaced(clean, "\n", "\n\n,,,\n  \n"),
      clean.substr(0, clean.size() - 1),
      bicycles("weight,gears,frame,price", "{},{},{},{},"),
      bicycles(R"("weight","gears","frame","price")", R"("{}","{}","{}","{}")"),
      bicycles(R"("weight"  "gears" "frame" "price")", "{}  {} \"{}\" {}"),
      bicycles(" Weight ,GEARS,Frame,PRICE", "{},{}.0,{},{}"),
      replaced(clean, "1,steel", "1, Steel "),
      "\xEF\xBB\xBF" + replaced("Bicycles by price;;;\n;;;\n" + german + ";;;\n", "\n", "\r\n"),
      "Price,,,\n" + clean,
      "price\n" + clean,
      "Exported,today\nTarget,price\n\n# a comment, with a comma\n" + clean,
      "sep=;\n" + semicolons,
      "Body,,Sale,\n" + clean,
      std::string(1000, '\n') + clean,
      bicycles(",weight,gears,frame,price,shop", "{4},{0},{1},{2},{3},0.1"),
      bicycles("BikeId,weight,gears,frame,price,remark",
               "{4}7,{0},{1},{2},{3},\"a \"\"remark\"\",\non bike {4}\""),
      bicycles("weight,gears,frame,price,wheel", "{},{},{},{},26\" rim"),
      clean + "8,3,steel,NA\n",
      bicycles("frame,price,gears,weight", "{2},{3},{1},{0}"),
      bicycles("weight gears frame\tprice", "{}   {}  {}\t{}"),
      bicycles(R"("weight","gears","frame","price")", R"("{4}",{0},{1},"{2}",{3})"),
      bicycles("weight gears frame price", "bike{4} {0} {1} {2} {3}"),
      replaced(replaced(clean, "price", "ｐｒｉｃｅ"), "7.25,1,steel", "７．２５,1,ｓｔｅｅｌ"),
  };
  const Prepared reference = prepared(clean);
  CHECK(reference.encoding.input == Shape{-1, 5});
  for (const std::string& variant : variants) {
    INFO(variant.substr(0, 200));
    CHECK(same_examples(prepared(variant), reference));
  }
  CHECK(same_examples(prepared(bicycles(""), {.targets = {"4"}}), reference));
  CHECK(same_examples(prepared("Bicycles\n" + bicycles(""), {.targets = {"4"}}), reference));
  CHECK(same_examples(prepared(clean, {.targets = {"4"}}), reference));
  CHECK(same_examples(prepared(bicycles("0,1,2,3"), {.targets = {"3"}}), reference));
  CHECK(same_examples(prepared(bicycles("weight,gears,frame,2"), {.targets = {"2"}}), reference));
  CHECK(same_examples(prepared(bicycles("2021,2022,frame,2024"), {.targets = {"2024"}}), reference));
}

TEST_CASE("spaces and tabs may part the cells of one line") {
  const Table table =
      table_of("18.0   8   307.0  1\t\"chevrolet malibu\"\n14.0   4   176.5  2\t\"ford torino\"\n");
  REQUIRE(table.columns.size() == 5);
  CHECK(table.column("3").number(1) == 176.5);
  CHECK(table.column("5").text(1) == "ford torino");
  CHECK(table_of("1 234\tx\n5 678\ty\n").column("1").number(1) == 5678);
  CHECK(table_of("a,b\nr1,1,2\nr2,3,4\n").column("b").number(1) == 4);
}

TEST_CASE("a gzipped table is read, and other formats are named") {
  const TempFolder folder;
  const std::string text = bicycles();
  gzFile file = gzopen((folder / "t.csv.gz").c_str(), "wb");
  gzputs(file, text.c_str());
  gzclose(file);
  const std::string packed = xtape::read_file(folder / "t.csv.gz");
  CHECK(same_examples(prepared(packed), prepared(text)));
  CHECK_FAILS(prepared(packed.substr(0, packed.size() - 20)), "E_DATA", "cut off");
  CHECK_FAILS(prepared("{\"price\": 1, \"a\": \"x\"}\n{\"price\": 2, \"a\": \"y\"}\n"), "E_DATA",
              "JSON Lines");
  CHECK_FAILS(prepared("[\n  {\"price\": 1}\n]"), "E_DATA", "JSON");
  CHECK_FAILS(prepared("PK\3\4\x14\xFF"), "E_DATA", "xlsx");
  CHECK(table_of("[kW],b\n1,2\n").column("[kw]").number(0) == 1);
}

TEST_CASE("letter case tells names apart only where it must") {
  const std::string text = "Max,max,Rest\n1,2,3\n";
  CHECK(table_of(text).column("Max").number(0) == 1);
  CHECK(table_of(text).column("max").number(0) == 2);
  CHECK(table_of(text).column("REST").number(0) == 3);
  CHECK_FAILS(table_of(text).column("MAX"), "E_DATA", "no column is named");
  CHECK_FAILS(table_of(text, {.letter_case = Case::match}).column("rest"), "no column is named");
  CHECK_FAILS(table_of(text, {.letter_case = Case::ignore}), "columns 1 and 2");
  CHECK(table_of("m²,m2,1,1.0\n1,2,3,4\n", {.header = 1}).column("m2").number(0) == 2);

  const Model model = model_for(prepared(bicycles("size,Size,frame,price")).encoding);
  CHECK_FAILS(model.predict(table_of("size,frame\n8,steel\n")), "E_DATA", "\"Size\"", "another column");
}

TEST_CASE("a name is a column, or else a list of them") {
  const std::string text = bicycles(R"(weight,"gears, rear",frame,"Price, USD")");
  const Prepared data = prepared(text, {.targets = {"Price, USD"}, .ignore = {"weight,frame"}});
  CHECK(data.encoding.output_names() == std::vector<std::string>{"Price, USD"});
  CHECK(data.encoding.inputs.size() == 1);
  const TempFolder folder;
  const DataSource source{folder.write("t.csv", text)};
  CHECK(same_examples(prepare(source, {.targets = {"price, usd"}}, &data.encoding), data));
  CHECK(csv_of(model_for(data.encoding), text, {"gears, rear", "1,frame"})
            .starts_with("\"gears, rear\",weight,frame,\"Price, USD\"\n1,7.25,steel,"));

  const Prepared two = prepare(source, {.targets = {"weight,2"}});
  CHECK(two.encoding.targets.size() == 2);
  CHECK(same_examples(prepare(source, {.targets = {"weight,2"}}, &two.encoding), two));
  CHECK_FAILS(prepare(source, {.targets = {"weight,hight"}}), "no column is named \"hight\"");
}

TEST_CASE("a program can spell the options in messages, and nothing else is rewritten") {
  const std::string text = "`decimal`;price\n1,234;1\n2,345;2\n";
  {
    const OptionSpelling shouted(
        [](std::string_view name, std::string_view value) { return fmt::format("<{}:{}>", name, value); });
    CHECK_FAILS(prepared(text), "column \"`decimal`\"", "give <decimal:.> or <decimal:,>");
  }
  CHECK_FAILS(prepared(text), "give `decimal = .`");
}

TEST_CASE("a line end may fall between two blocks of the file") {
  for (size_t pad = 0; pad < 3; ++pad) {
    const Table table =
        table_of("a,b\r\n" + std::string((1 << 16) - 9 + pad, 'x') + ",1\r\ny,2\r\n", {}, {{"b"}});
    CHECK(table.lines == std::vector<int64_t>{2, 3});
  }
}

TEST_CASE("a last row that totals the others is skipped") {
  double price = 0;
  for (int i = 0; i < 40; ++i) price += 1000.5 + i * 37 % 900;
  for (const char* row :
       {",,Total,{}\n", "Summe,,,{}\n", ",,,{}\n", "Total,{}\n", "9.7,6.5,Grand total,{:.0f}\n"}) {
    const Prepared data = prepared(bicycles() + fmt::format(fmt::runtime(row), price));
    CHECK(same_examples(data, prepared(bicycles())));
    CHECK(noted(data.notes, {"line 42", "totals"}));
  }
  CHECK(table_of("a,b\n1,2\n2,3\n3,5\n").rows() == 3);
  CHECK(table_of(bicycles() + "8,3,Total Bikes,1200\n").rows() == 41);
  for (const char* word : {"summer", "Sumatra", "Total Bikes", "totally"})
    CHECK(table_of(fmt::format("a,b,c\nspring,2,7\nwinter,2,3\n{},4,5\n", word)).rows() == 3);
  CHECK(table_of(lines_of("a", 16, [](int i) { return std::to_string(1 << i); })).rows() == 16);

  const Model model = model_for(prepared(bicycles("weight,gears,frame,y"), {.targets = {"y"}}).encoding);
  const auto rows = [&](const std::string& text) {
    return std::ranges::count(csv_of(model, text), '\n') - 1;
  };
  const std::string nine = lines_of("weight,gears,frame", 9, [](int) { return "8,2,steel"; });
  CHECK(rows(nine + "72,18,alloy\n") == 10);
  CHECK(rows("weight,gears,frame\n2,7,steel\n2,3,alloy\n4,5,sum\n") == 3);
  CHECK(rows(nine + "72,18,Total\n") == 9);
}

TEST_CASE("the decimal mark comes from the whole column") {
  const auto first = [](const std::string& text, char decimal = 0) {
    return table_of(text, {.decimal = decimal}).column("a").number(0);
  };
  CHECK(first("a;b\n1.234;x\n2.5;y\n") == 1.234);
  CHECK(first("a;b\n1.234;x\n2,5;y\n") == 1234);
  CHECK(first("a;b\n1,234;x\n2,5;y\n") == 1.234);
  CHECK(first("a;b\n1,234;x\n1,234,567;y\n") == 1234);
  CHECK(first("a;b\n1.234;0,5\n") == 1234);
  CHECK(first("a;b\n1.234;x\n", ',') == 1234);
  CHECK(table_of("a\n12,5\n3,5\n", {}, {.required = {"a"}}).column("a").number(0) == 12.5);
  CHECK(first("a;b\n12.3%;x\n") == 0.123);
  CHECK(first("a;b\n(1,200.50);x\n") == -1200.5);
  CHECK(first("a;b\n\u22125;x\n") == -5);
  CHECK(first("a;b\n5.25-;x\n") == -5.25);
  CHECK_FAILS(prepared("a;price\n1,234;1\n2,345;2\n"), "E_DATA", "line 2", "\"a\"", "1,234", "`decimal = ,`");
  CHECK_FAILS(prepared("a;price\n1.234;1\n2.345;2\n"), "E_DATA", "`decimal = ,`");
  CHECK_FAILS(prepared("a;price\n1.5;1\n2.5;2\n3,5;4\n"), "E_DATA", "line 4", "3,5");
}

TEST_CASE("a number is read to the nearest double") {
  std::mt19937_64 random(1);
  std::vector<std::string> cells = {"5.", ".5", "-0", "+3", "1e-3", "0.1234567890123456789"};
  for (int i = 0; i < 3000; ++i) {
    std::string digits = std::to_string(random() >> random() % 64);
    cells.push_back((i % 2 ? "-" : "") + digits.insert(random() % digits.size(), "."));
  }
  const Table table =
      table_of(lines_of("a", static_cast<int>(cells.size()), [&](int i) { return cells[i]; }));
  for (int64_t row = 0; row < table.rows(); ++row) {
    if (table.columns[0].number(row) != std::strtod(cells[row].c_str(), nullptr)) FAIL(cells[row]);
  }
  CHECK(table.rows() == std::ssize(cells));
}

TEST_CASE("a table that cannot be read names the cause") {
  const std::string clean = bicycles();
  CHECK_FAILS(prepared(clean + "ask us,3,steel,900\n"), "E_DATA", "line 42", "weight", "ask us");
  CHECK_FAILS(prepared(clean + "8,3,steel,inf\n"), "E_DATA", "line 42", "price", "inf");
  CHECK_FAILS(prepared(clean + "8,3,\"steel,900\n8,3,steel,900\n"), "E_DATA",
              "quote opened on line 42 and never closed");
  CHECK_FAILS(prepared(clean + "8,3,\"steel,900\n8,3,\"alloy\",900\n"), "E_DATA", "quote opened on line 42");
  CHECK_FAILS(prepared(clean + "8,3,steel\n"), "E_DATA", "line 42 has 3 cells");
  CHECK_FAILS(prepared(clean + "8,3\n8,3,steel,900\n"), "E_DATA", "line 42 has 2 cells");
  CHECK_FAILS(prepared(clean + "8,5,3,steel,900\n"), "E_DATA", "line 42 has 5 cells");
  CHECK_FAILS(prepared("8,3\n" + bicycles(""), {.targets = {"2"}}), "E_DATA", "line 2");
  CHECK_FAILS(prepared(clean, {.targets = {"prize"}}), "E_DATA", "prize", "\"price\"");
  CHECK_FAILS(prepared(bicycles(""), {.targets = {"6"}}), "E_DATA", "no column is named \"6\"");
  CHECK_FAILS(prepared(bicycles("price,gears,frame,price ")), "E_DATA", "columns 1 and 4");
  CHECK_FAILS(prepared("weight,price\n"), "E_DATA", "no rows");
  CHECK_FAILS(prepared(""), "E_DATA", "empty");
  CHECK_FAILS(read_table("absent.csv"), "E_IO", "absent.csv");
  CHECK_FAILS(read_table(TempFolder().path()), "E_IO");
}

TEST_CASE("text is UTF-8 unless an encoding is named") {
  const std::string latin = "name,b\ncaf\xE9,1\n", wide(
                                                       "\xFF\xFE"
                                                       "a\0\n\0"
                                                       "1\0\n\0",
                                                       10);
  CHECK_FAILS(table_of(latin), "E_DATA", "line 2", "`encoding =");
  CHECK_FAILS(table_of(lines_of("a,b", 2000, [](int) { return "x,1"; }) + "\xE9,1\n"), "line 2002",
              "`encoding =");
  CHECK_FAILS(table_of(wide), "E_DATA", "`encoding =");
  CHECK(table_of(latin, {.encoding = "windows-1252"}).column("name").text(0) == "café");
  CHECK(table_of(wide, {.encoding = "UTF-16"}).column("a").number(0) == 1);
  CHECK_FAILS(table_of(latin, {.encoding = "runes"}), "E_CONSTRAINT", "runes");
  CHECK(table_of("ЦЕНА,b\n1,2\n").column("цена").number(0) == 1);
}

TEST_CASE("options overrule what would be worked out") {
  CHECK(table_of("a,b\nc,d\n1,2\n", {.header = 2}).columns[0].name == "c");
  CHECK(table_of("a,b\n1,2\n", {.header = 0}).rows() == 2);
  CHECK(table_of("a:b\n1:2\n", {.separator = ':'}).columns.size() == 2);
  CHECK_FAILS(table_of("a,b\n1,2\n", {.header = 7}), "E_DATA", "line 7");
}

TEST_CASE("a table has limits") {
  const std::string large((16 << 20) + 1, 'x');
  CHECK_FAILS(table_of("a,b\n1,2\n3," + large + "\n", {.separator = ','}), "E_DATA", "line 3", "16 MiB");
  CHECK_FAILS(table_of(std::string(1'000'000, ',') + "a\n"), "E_DATA", "1,000,000 columns");
  CHECK_FAILS(prepared(std::string(1001, '\n') + bicycles()), "E_DATA", "1,000 lines");
  CHECK_FAILS(prepared(lines_of("", 2000, [](int) { return "# a comment"; }) + bicycles()), "E_DATA",
              "1,000 lines");
  CHECK_FAILS(prepared(lines_of("a,price", 100'001, [](int i) { return fmt::format("{},c{}", i % 2, i); })),
              "E_DATA", "100,000");
}
