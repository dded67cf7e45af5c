#include <random>

#include <xtape/layers.hpp>

#include "testing.hpp"

using namespace xtape;
using namespace xtape::testing;

namespace {

NetworkPlan planned(const std::string& text, const Shape& input = {-1, 4}, const Shape& output = {}) {
  return {text, {.input = input, .output = output}};
}

std::string nested(const std::string& opening, int depth) {
  std::string text;
  for (int i = 1; i < depth; ++i) text += opening;
  return text + "relu()" + std::string(depth - 1, ')');
}

}  // namespace

TEST_CASE("a description may be typed in any of Python's ways") {
  const std::string clean = planned("linear(1000); feed_forward(8, \"silu\", 0.5, False)").summary();
  for (const char* text : {
           "\xEF\xBB\xBF# a comment; linear(3)\r\n\r\nlinear(1_000)  # "
           "(\r\nfeed_forward(8,'silu',.5,False);\r\n",
           "linear(out=+1000,)\rfeed_forward(\n\thidden = 8,  # wide\n  bias=False, dropout=5e-1\n)",
           ";;  linear (1000)\xC2\xA0;feed_forward(8, bias=False, dropout=0)",
       }) {
    CHECK(planned(text).summary() == clean);
  }
  CHECK(planned("linear(None, False)", {-1, 4}, {-1, 3}).parameter_count() == 12);
  CHECK(planned("dropout(2.5e-1)").layers()[0].number("p") == 0.25);
}

TEST_CASE("a syntax error gives its line and column") {
  CHECK_FAILS(planned("relu()\r\n  lniear(3)"), "E_SYNTAX: line 2, column 3", "did you mean \"linear\"");
  CHECK_FAILS(planned("FeedForward(3)"), "did you mean \"feed_forward\"");
  CHECK_FAILS(planned("repeat(0, zzz())"), "column 11", "the choices are attention, ");
  CHECK_FAILS(planned("linear(3, bais=True)"), "E_SYNTAX: line 1, column 11", "did you mean \"bias\"");
  CHECK_FAILS(planned("relu(name='é'); ?"), "column 17", "'?'");
  const std::map<std::string, std::string> causes = {
      {" # nothing", "empty"},
      {"relu", "as in relu()"},
      {"linear(3", "never closed"},
      {"linear(3 4)", "expected ','"},
      {"relu() relu()", "a new line or ';'"},
      {"relu(), relu()", "a new line or ';'"},
      {"linear(3, bias=true)", "write True"},
      {"feed_forward(3, gelu)", "text as \"gelu\""},
      {"feed_forward(3, “gelu”)", "straight quotes"},
      {"feed_forward(3, 'gelu)", "quote is never closed"},
      {"feed_forward()", "hidden is missing"},
      {"linear(3.0)", "out must be an integer, got 3.0"},
      {"linear(True)", "out must be an integer, got True"},
      {"linear(3, 1)", "bias must be True or False"},
      {"linear(4*4)", "got '*'"},
      {"linear(99999999999999999999)", "too large"},
      {"dropout(-nan)", "not a number"},
      {"relu(1)", "too many arguments"},
      {"linear(3, out=3)", "given twice"},
      {"linear(bias=True, 3)", "without a keyword"},
      {"linear(relu())", "takes no layers"},
      {"residual()", "at least one layer"},
      {"repeat(relu())", "count is missing"},
      {"relu(name='a.b')", "without dots"},
      {"repeat(2, relu(name='a'))", "two layers are named \"a\""},
      {"relu(name='n1'); relu()", "two layers are named \"n1\""},
      {"repeat(2, relu(), name='a')", "takes no name"},
      {std::string("relu()\0", 7), "the byte 0x00"},
  };
  for (const auto& cause : causes)
    CHECK_FAILS(planned(cause.first), "E_SYNTAX: line 1, column", cause.second);
}

TEST_CASE("a value or a shape that cannot work gives its place too") {
  const Shape sequences{-1, 8, 6};
  CHECK_FAILS(planned("relu()\nfeed_forward(0)"), "E_CONSTRAINT: line 2, column 1", "hidden");
  CHECK_FAILS(planned("feed_forward(3, dropout=1.0)"), "E_CONSTRAINT", "below 1");
  CHECK_FAILS(planned("feed_forward(3, 'gleu')"), "line 1", "gleu", "gelu");
  CHECK_FAILS(planned("feed_forward(3)", {-1, 3, 8, 8}), "E_CONSTRAINT", "flatten or reshape");
  CHECK_FAILS(planned("encoder_layer(4, 8)", sequences), "line 1", "4 heads do not divide the width 6");
  CHECK_FAILS(planned("pos_embed(7)", sequences), "8 positions", "max_len is 7");
  CHECK_FAILS(planned("gru(3)"), "[B, T, D]");
  CHECK_FAILS(planned("relu(); residual(linear(3))"), "column 9", "keep the shape");
  CHECK_FAILS(planned("repeat(-1, relu())"), "E_CONSTRAINT", "-1");
  CHECK_FAILS(planned("linear()"), "output's shape");
  CHECK_FAILS(planned("linear(); linear(3)", {-1, 4}, {-1, 3}), "column 1:", "only the last");
  CHECK_FAILS(planned("linear(5)", {-1, 4}, {-1, 3}), "[B, 5]", "[B, 3]");
  CHECK_FAILS(planned("linear()", sequences, {-1, 3}), "[B, 8, 3]", "pool_tokens()");
  CHECK_FAILS(planned("linear(3)", {-1}), "axis of features");
  CHECK_FAILS(planned("relu()", {-1, -1}), "positive sizes");
  CHECK_FAILS(planned("relu()", {}), "input");
}

TEST_CASE("the limits of a description") {
  CHECK(planned("relu()" + std::string((1 << 20) - 6, ' ')).layers().size() == 1);
  CHECK_FAILS(planned("relu()" + std::string((1 << 20) - 5, ' ')), "1 MiB");
  CHECK(planned(nested("residual(", 64)).layers().size() == 1);
  CHECK_FAILS(planned(nested("residual(", 65)), "limit of 64");
  CHECK_FAILS(planned(nested("repeat(1,", 50000)), "limit of 64");
  CHECK(planned("repeat(1000, repeat(100, relu()))").layers().size() == 100000);
  for (const std::string& text :
       {std::string("repeat(100000, relu()); relu()"), std::string("repeat(100001)"),
        std::string("repeat(9223372036854775807, repeat(0, relu()))"), nested("repeat(99999,", 60)}) {
    CHECK_FAILS(planned(text), "100,000 layers");
  }
  CHECK_FAILS(planned("relu(name='" + std::string(256, 'a') + "')"), "255 bytes");
  const std::string named = "residual(name='" + std::string(200, 'a') + "', ";
  CHECK_FAILS(planned(nested(named, 4)), "512 bytes");
}

TEST_CASE("a damaged description plans or gives an Error") {
  const std::string whole =
      "embedding(9, 4); repeat(2, residual(attention(2, causal=True), dropout(.1)))\npool_tokens('last', "
      "name=\"p\")";
  std::mt19937 random(0);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = whole;
    text.replace(random() % text.size(), random() % 3, whole.substr(random() % whole.size(), random() % 3));
    try {
      const std::string summary = planned(text).summary();
      CHECK(summary.starts_with("Network: [B, 4]"));
    } catch (const Error& error) {
      refused += std::string(error.message()).starts_with("line ");
    }
  }
  CHECK(refused > 1000);
}
