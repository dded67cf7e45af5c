#include <xtape/examples.hpp>
#include <xtape/ops.hpp>

#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace xtape;
  if (input.empty()) return;
  const int choice = static_cast<unsigned char>(input.back());  // of options, so that a seed stays a table
  const DataSource source{as_file(input.substr(0, input.size() - 1))};
  DataOptions options{
      .targets = {choice & 1 ? "2" : "y"}, .window = choice & 4 ? 2 : 0, .valid_fraction = 0.3};
  if (choice & 16) options.table.header = 0;
  if (choice & 32) options.table.decimal = ',';
  if (choice & 64) options.classify = true;
  const Prepared prepared = prepare(source, options);
  Notes notes;
  for (const Dataset& examples :
       {prepared.train, prepared.valid, read_examples(source, prepared.encoding, options, notes)}) {
    const Batch batch = examples.gather(0, examples.rows());
    expect(batch.x.shape() == prepared.encoding.input.with(0, examples.rows()) && all_finite(batch.x));
    expect(prepared.encoding.guess(batch, DType::float32).shape() ==
           prepared.encoding.output.with(0, examples.rows()));
  }
}
