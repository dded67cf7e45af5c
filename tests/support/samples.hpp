// Made-up tables, and ways to look at what becomes of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <xtape/model.hpp>

#include "testing.hpp"

namespace xtape::testing {

/// `header`, and a line for each number below `count`.
inline std::string lines_of(const std::string& header, int count,
                            const std::function<std::string(int)>& line) {
  std::string text = header.empty() ? "" : header + "\n";
  for (int i = 0; i < count; ++i) text += line(i) + "\n";
  return text;
}

/// Each line is `format` of a bicycle's weight, gears, frame and price.
inline std::string bicycles(const std::string& header = "weight,gears,frame,price",
                            const std::string& format = "{},{},{},{}") {
  return lines_of(header, 40, [&](int i) {
    const char* frames[] = {"steel", "carbon", "alloy"};
    return fmt::format(fmt::runtime(format), 7.25 + (i * 7 % 11) * 0.5, 1 + i * 5 % 12, frames[i % 3],
                       1000.5 + i * 37 % 900, i);
  });
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

inline Table table_of(const std::string& text, const TableOptions& options = {},
                      const TableHints& hints = {}) {
  return read_table(TempFolder().write("t.csv", text), options, hints);
}

inline Prepared prepared(const std::string& text, const DataOptions& options = {.targets = {"price"}}) {
  return prepare({TempFolder().write("t.csv", text)}, options);
}

inline const DataOptions no_split{.targets = {"y"}, .valid_fraction = 0};

/// The column `name`, beside one that is always kept.
inline Prepared with_column(const std::string& name, const std::function<std::string(int)>& cell,
                            const DataOptions& options = no_split, int rows = 40) {
  return prepared(lines_of(name + ",kept,y", rows,
                           [&](int i) { return fmt::format("{},{},{}.5", cell(i), i % 3, i % 7); }),
                  options);
}

inline Batch everything(const Dataset& examples) { return examples.gather(0, examples.rows()); }

inline Verdict same_examples(const Prepared& a, const Prepared& b) {
  for (const auto part : {&Prepared::train, &Prepared::valid}) {
    const Batch first = everything(a.*part), second = everything(b.*part);
    if (Verdict x = same_bits(first.x, second.x); !x) return x;
    if (Verdict y = same_bits(first.y, second.y); !y) return y;
  }
  return {true, ""};
}

/// Whether one note holds every one of `words`.
inline Verdict noted(const Notes& notes, const std::vector<std::string>& words) {
  std::string all;
  for (const std::string& note : notes) {
    const auto held = [&](const std::string& word) { return note.find(word) != std::string::npos; };
    if (std::all_of(words.begin(), words.end(), held)) return {true, ""};
    all += note + "\n";
  }
  return {false, all};
}

/// An untrained model.
inline Model model_for(const Encoding& encoding,
                       const std::string& description = "linear(8); feed_forward(16); linear()") {
  manual_seed(1);
  return {Network(description, {encoding.input, encoding.output}), encoding};
}

inline std::string csv_of(const Model& model, const std::string& table,
                          const std::vector<std::string>& keep = {}) {
  std::string csv;
  model.write_csv({TempFolder().write("t.csv", table)}, {}, keep,
                  [&](std::string_view part) { csv += part; });
  return csv;
}

}  // namespace xtape::testing
