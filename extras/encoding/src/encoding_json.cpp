#include <algorithm>

#include <nlohmann/json.hpp>

#include <xtape/check.hpp>
#include <xtape/detail/queries.hpp>

namespace xtape {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorBand, until, quantiles)
}

namespace xtape::data {
namespace {

using Json = nlohmann::json;

using Names = std::span<const std::string_view>;
constexpr std::string_view kind_names[] = {"table", "series", "text", "arrays"};
constexpr std::string_view type_names[] = {"number", "date", "category"};
constexpr std::string_view matching_names[] = {"any case", "exact case", "format 1"};

/// Each of these is called with every field, by the two lists below, so that writing and reading cannot
/// differ.
struct FieldWriter {
  Json out = Json::object();

  template <class T>
  void operator()(const char* key, const T& value) {
    out[key] = value;
  }
  void operator()(const char* key, const Shape& shape) {
    out[key] = std::vector<int64_t>(shape.begin(), shape.end());
  }
  template <class Enum>
  void operator()(const char* key, Enum value, Names names) {
    out[key] = names[static_cast<size_t>(value)];
  }
  /// A field that older files lack, with the value that means what they did.
  template <class T, class... Rest>
  void added(const char* key, const T& value, const T& /*in_older_files*/, Rest&... names) {
    (*this)(key, value, names...);
  }
  void operator()(const char* key, const Feature& feature);
  void operator()(const char* key, const std::vector<Feature>& features);
};

struct FieldReader {
  const Json& in;

  template <class T>
  void operator()(const char* key, T& value) const {
    if (std::is_integral_v<T> && in.at(key).is_number_float()) throw std::invalid_argument(key);
    in.at(key).get_to(value);
  }
  void operator()(const char* key, Shape& shape) const {
    for (const Json& extent : in.at(key)) {
      if (!extent.is_number_integer() || shape.size() == Shape::max_rank) throw std::invalid_argument(key);
      shape.push_back(extent.get<int64_t>());
    }
  }
  template <class Enum>
  void operator()(const char* key, Enum& value, Names names) const {
    const auto found = std::find(names.begin(), names.end(), in.at(key).get<std::string>());
    if (found == names.end()) throw std::invalid_argument(key);
    value = static_cast<Enum>(found - names.begin());
  }
  template <class T, class... Rest>
  void added(const char* key, T& value, const T& in_older_files, Rest&... names) const {
    value = in_older_files;
    if (in.contains(key)) (*this)(key, value, names...);
  }
  void operator()(const char* key, Feature& feature) const;
  void operator()(const char* key, std::vector<Feature>& features) const;
};

template <class Visit, class F>
Visit feature_fields(Visit field, F& f) {
  field("name", f.name), field("type", f.type, type_names), field("mean", f.mean), field("scale", f.scale);
  field("indicator", f.indicator);
  field.added("order", f.order, int64_t{0}), field.added("lead", f.lead, int64_t{0});
  if (f.type == Feature::Type::category) {
    field("categories", f.categories), field("pooled", f.pooled);
    field.added("matching", f.matching, Matching::format_1, matching_names);
    return field;
  }
  field.added("least", f.least, 0.0), field.added("most", f.most, 0.0);
  field.added("clipped", f.clipped, true);
  field.added("knee", f.knee, 0.0), field.added("non_negative", f.non_negative, false);
  if (f.type == Feature::Type::date) {
    field("periods", f.periods), field("date_format", f.date_format);
    field.added("first_year", f.first_year, 0);
  }
  return field;
}

template <class Visit, class E>
Visit encoding_fields(Visit field, E& e) {
  field.added("rules", e.rules, 1);
  if (e.rules < 1 || e.rules > Encoding().rules)
    throw std::invalid_argument("its rules are unknown; get a newer xtape");
  field("kind", e.kind, kind_names), field("input", e.input), field("output", e.output);
  field("inputs", e.inputs), field("targets", e.targets);
  field("classes", e.classes), field("class_shares", e.class_shares), field("vocabulary", e.vocabulary);
  field("horizon", e.horizon), field("time", e.time), field("flat_labels", e.flat_labels);
  field("columns", e.columns), field("had_header", e.had_header);
  field("separator", e.separator), field("decimal", e.decimal);
  field.added("seed", e.seed, uint64_t{0}), field.added("errors", e.errors, {});
  field.added("group", e.group, {}), field.added("weight", e.weight, {}), field.added("series", e.series, {});
  field.added("step", e.step, 0.0), field.added("workdays", e.workdays, false);
  field.added("season", e.season, int64_t{0});
  return field;
}

void FieldWriter::operator()(const char* key, const Feature& feature) {
  out[key] = feature_fields(FieldWriter(), feature).out;
}
void FieldWriter::operator()(const char* key, const std::vector<Feature>& features) {
  Json& list = out[key] = Json::array();
  for (const Feature& feature : features) list.push_back(feature_fields(FieldWriter(), feature).out);
}
void FieldReader::operator()(const char* key, Feature& feature) const {
  feature_fields(FieldReader{in.at(key)}, feature);
}
void FieldReader::operator()(const char* key, std::vector<Feature>& features) const {
  for (const Json& one : in.at(key)) feature_fields(FieldReader{one}, features.emplace_back());
}

/// JSON that is nested without end would take memory without end.
void check_depth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (quoted && text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      quoted = !quoted;
    else if (!quoted)
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    if (depth > 64) throw std::invalid_argument("it is nested past the limit of 64 deep");
  }
}

}  // namespace

Encoding parse_encoding(const std::string& text, const std::string& source) {
  try {
    check_depth(text);
    Encoding encoding;
    encoding_fields(FieldReader{Json::parse(text)}, encoding);
    return encoding;
  } catch (const std::exception& error) {
    fail(ErrorCode::data, source, "the model's encoding is damaged: {:.200}", error.what());
  }
}

std::string format_encoding(const Encoding& encoding) {
  return encoding_fields(FieldWriter(), encoding).out.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace xtape::data
