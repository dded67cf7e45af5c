// Every flag and its help. The only file that knows CLI11.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include <xtape/detail/numerals.hpp>
#include <xtape/detail/run_options.hpp>
#include <xtape/named_losses.hpp>
#include <xtape/named_optimizers.hpp>
#include <xtape/registry.hpp>

#include "call.hpp"
#include "console.hpp"

namespace xtape::cli {
namespace {

using CLI::App;

// CLI11 alone would take 010 as octal, clip a number that is too large, and let NaN into any range.
CLI::Validator whole(int64_t least, int64_t most = INT64_MAX) {
  const std::string range =
      most == INT64_MAX ? fmt::format("of at least {}", least) : fmt::format("from {} to {}", least, most);
  return {[=](std::string& text) {
            const auto number = detail::parse_number<int64_t>(text);
            if (number < least || number > most)
              return fmt::format("expected a whole number {}, got {}", range, text);
            text = std::to_string(*number);
            return std::string();
          },
          ""};
}

CLI::Option* add_count(App& app, const char* name, int64_t& value, const char* help, int64_t least = 1) {
  return app.add_option(name, value, help)->transform(whole(least));
}

void add_number(App& app, const char* name, double& value, const char* help, bool zero_too,
                double below = HUGE_VAL) {
  app.add_option(name, value, help)->check([=](const std::string& text) {
    const double number = std::strtod(text.c_str(), nullptr);
    if ((number > 0 || (zero_too && number == 0)) && number < below) return std::string();
    return fmt::format("expected a {} number{}, got {}", zero_too ? "non-negative" : "positive",
                       below < HUGE_VAL ? fmt::format(" below {}", below) : "", text);
  });
}

void add_list(App& app, const char* name, Names& names, const char* help, const char* type) {
  app.add_option(name, names, help)->delimiter(',')->allow_extra_args(false)->type_name(type);
}

// Taken whole, since a column's name may hold commas and brackets. Only the table can tell a name from a
// list.
void add_columns(App& app, const char* name, Names& names, const char* help) {
  const auto take = [&names](const CLI::results_t& given) {
    names = given;
    std::erase_if(names, [](const std::string& text) { return text.empty() || text == "{}"; });  // CLI11's []
    return true;
  };
  app.add_option(name, CLI::callback_t(take), help)->take_all()->type_name("COL,...");
}

App& add_command(App& app, Call& call, const char* name, const char* purpose, const std::string& examples) {
  App& command = *app.add_subcommand(name, purpose)->footer("Examples:\n" + examples);
  command.add_option("--threads", call.threads, "Threads to use; the result is the same [all cores]")
      ->transform(whole(1, 4096));
  return command;
}

void add_table_flags(App& app, TableFlags& table) {
  app.option_defaults()->group("Reading tables (worked out from the file by default)");
  app.add_option("--separator", table.separator, "A character, tab or space");
  app.add_option("--decimal", table.decimal, "The decimal mark")->check(CLI::IsMember({".", ","}));
  app.add_option("--header", table.header, "The header's line, or none");
  app.add_option("--date-format", table.date_format, "As for strptime, such as %d/%m/%Y");
  app.add_option("--encoding", table.encoding, "As for iconv, such as WINDOWS-1252 [UTF-8]");
  app.add_option("--case", table.letter_case, "Whether letter case tells names and labels apart")
      ->check(CLI::IsMember({"match", "ignore"}));
}

void add_session_flags(App& app, Call& call) {
  add_number(app, "--checkpoint-seconds", call.session.checkpoint_seconds, "Time between checkpoints [30]",
             true);
  app.add_flag("--mpi", call.mpi, "Share the run between the processes that mpirun starts");
  app.add_flag("--json", call.session.json, "Print the result as one JSON object");
}

void add_network_flags(App& app, Call& call, std::string& net, std::string& dtype) {
  app.add_option("--net", net, "The network's description")->check([](const std::string& text) {
    return text.empty() ? "it is empty" : "";
  });
  app.add_option("--net-file", call.net_file, "A file that holds the description");
  app.add_option("--dtype", dtype, "[float32]")->check(CLI::IsMember({"float32", "float64"}));
}

void add_precision_flag(App& app, std::string& precision) {
  app.add_option("--precision", precision, "What products round their operands to [float32]")
      ->check(CLI::IsMember({"float32", "bf16", "bfloat16"}));
}

void add_data_flags(App& app, RunOptions& run) {
  app.option_defaults()->group("Data");
  app.add_option("--task", run.task, "A built-in problem")->check(CLI::IsMember(tasks()));
  add_columns(app, "--target", run.targets, "The table's columns to predict");
  add_columns(app, "--ignore", run.ignore, "Columns to leave out");
  add_columns(app, "--numeric", run.numeric, "Columns to read as numbers");
  add_columns(app, "--categorical", run.categorical, "Columns to read as categories");
  add_count(app, "--window", run.window, "Forecast a series from this many rows");
  add_count(app, "--horizon", run.horizon, "Rows to forecast [1]");
  app.add_option("--series", run.series, "The column that tells several series apart")->type_name("COL");
  add_columns(app, "--known", run.known, "A series' inputs whose future is known");
  app.add_option("--group", run.group, "Rows with one value in this column share a fold")->type_name("COL");
  app.add_option("--weight", run.weight, "The column of the rows' weights")->type_name("COL");
  app.add_flag("--balance", run.balance, "Let each class count alike in training");
  add_count(app, "--context", run.context, "Predict a text's next character from this many");
  add_count(app, "--image-size", run.image_size, "Scale larger images down to this many pixels a side [64]");
  app.add_option("--labels", run.files.labels, "An array's targets");
  app.add_option("--lengths", run.files.lengths, "The lengths of an array's padded sequences");
  app.add_option("--valid", run.valid.data, "Validation data, of the same kind");
  app.add_option("--valid-labels", run.valid.labels, "Its targets, for an array");
  app.add_option("--valid-lengths", run.valid.lengths, "Its lengths, for an array");
  add_number(app, "--valid-fraction", run.valid_fraction,
             "The share held out, without --valid [0.1; 0 for a table with folds]", true, 1);
}

void add_train(App& app, Call& call, std::string& config) {
  App& train =
      add_command(app, call, "train", "Train a model on a table, an array, images, a text or a built-in task",
                  "  xtape train --task spirals\n"
                  "  xtape train houses.csv --target price\n"
                  "  xtape train weather.csv --target Temp --window 30\n"
                  "  xtape train images.npy --labels labels.npy\n"
                  "  xtape train photos    # PNG and JPEG files, in a subfolder for each class\n"
                  "  xtape train plays.txt --context 64");
  RunOptions& run = call.run;
  train.add_option("data", run.files.data, "A table, an array (.npy or IDX), a text or a folder of images");
  train.add_option("--out", call.session.folder, "A new folder for the run [runs/<name>-<n>]");
  train.add_option("--config", config, "A TOML file of flags; the command line overrides it");
  add_count(train, "--seed", run.seed, "For the split, the weights and the shuffle [0]", 0);
  add_session_flags(train, call);
  add_data_flags(train, run);

  train.option_defaults()->group("Network and training (picked from the data by default)");
  add_network_flags(train, call, run.net, run.dtype);
  add_precision_flag(train, run.precision);
  train
      .add_option("--folds", run.folds,
                  "Members, each trained without one fold [5 for a table or a series; 1 with --net]")
      ->transform(whole(1, 100));
  train.add_option("--init", run.init, "Start from this model's weights and encoding");
  train.add_option("--loss", run.loss)->check(CLI::IsMember(loss_names()));
  train
      .add_option("--optimizer", run.optimizer, "[muon for a table or a series; else, and with --net, adamw]")
      ->check(CLI::IsMember(optimizer_names()));
  add_number(train, "--lr", run.lr, "The peak learning rate", false);
  add_number(train, "--weight-decay", run.weight_decay, "[0.1 for adamw and muon, else 0]", true);
  add_number(train, "--clip", run.clip, "The largest gradient norm; 0 for any", true);
  add_count(train, "--batch", run.batch, "Examples in a step");
  add_count(train, "--epochs", run.epochs, "The budget, in passes over the data");
  add_count(train, "--steps", run.steps, "The budget, in steps");
  add_count(train, "--patience", run.patience, "Stop after this many validations with no gain; 0 never does",
            0);
  add_table_flags(train, run.table);
}

App& add_model_command(App& app, Call& call, const char* name, const char* purpose, const char* examples) {
  App& command = add_command(app, call, name, purpose, examples);
  command.add_option("model", call.model.model, "A run's folder or a model file")->required();
  return command;
}

void add_model_data(App& command, ModelOptions& model) {
  command.add_option("data", model.files.data, "Data of the kind that the model was trained on")->required();
  command.add_option("--lengths", model.files.lengths, "The lengths of an array's padded sequences");
  add_table_flags(command, model.table);
}

void add_model_commands(App& app, Call& call) {
  ModelOptions& model = call.model;
  App& eval = add_model_command(app, call, "eval", "Score a model on data with targets",
                                "  xtape eval runs/houses-1 test.csv");
  eval.add_option("--labels", model.files.labels, "An array's targets");
  eval.add_flag("--json", model.json, "Print the metrics as one JSON object");
  eval.add_flag("--importance", model.importance,
                "Also say how much the loss rises with each column shuffled");
  add_model_data(eval, model);

  App& predict = add_model_command(app, call, "predict", "Write a model's predictions as CSV",
                                   "  xtape predict runs/houses-1 new.csv --keep id --out prices.csv");
  add_columns(predict, "--keep", model.keep, "Input columns to copy to the output");
  predict.add_option("--out", model.out, "A CSV or .npy file [stdout]");
  add_number(predict, "--interval", model.interval,
             "Add bounds that hold this share of the true values, such as 0.9", false, 1);
  add_model_data(predict, model);

  App& generate = add_model_command(app, call, "generate", "Continue a text with a character model",
                                    "  xtape generate runs/plays-1 --prompt ROMEO: --length 300");
  generate.add_option("--prompt", call.generate.prompt, "The text to continue");
  add_count(generate, "--length", call.generate.length, "Characters to add [500]", 0);
  add_number(generate, "--temperature", call.generate.temperature,
             "Higher is more random; 0 takes the likeliest [0.8]", true);
  add_count(generate, "--top-k", call.generate.top_k, "Choose among this many likeliest characters [all]", 0);
  add_count(generate, "--seed", call.generate.seed, "[0]", 0);

  App& exporting = add_model_command(app, call, "export",
                                     "Write a model as ONNX, or as a C++ header that needs no library",
                                     "  xtape export runs/houses-1 --to houses.onnx\n"
                                     "  xtape export runs/houses-1 --to houses.hpp --namespace houses");
  exporting.add_option("--to", model.out, "The file to write, which ends in .onnx or .hpp")->required();
  exporting.add_option("--namespace", model.name_space, "Of a header [model]");
}

void add_other_commands(App& app, Call& call) {
  App& summary = add_command(
      app, call, "summary", "List a network's layers, shapes and parameters",
      fmt::format(
          "  xtape summary runs/houses-1\n"
          "  xtape summary --net \"linear(32); feed_forward(96); linear()\" --input B,16 --output B,10\n\n"
          "Layers:\n  {}",
          fmt::join(layer_signatures(), "\n  ")));
  summary.add_option("model", call.summary.model, "A run's folder or a model file");
  add_network_flags(summary, call, call.summary.net, call.summary.dtype);
  add_list(summary, "--input", call.summary.input, "The input's shape", "B,N,...");
  add_list(summary, "--output", call.summary.output, "The output's shape", "B,N,...");

  App& bench =
      add_command(app, call, "bench", "Time training steps", "  xtape bench --only table,text --json");
  bench.add_option("--workloads", call.bench.workloads, "A JSON file of workloads [the built-in ones]");
  add_list(bench, "--only", call.bench.only, "The workloads to run", "NAME,...");
  add_number(bench, "--seconds", call.bench.seconds, "Time for each [1]", false);
  add_precision_flag(bench, call.bench.precision);
  bench.add_flag("--json", call.bench.json, "Print a JSON object for each");
}

// Read here, as CLI11 2.1 takes no configuration file for a subcommand, and passes over unknown keys.
void apply_config(App& train, const std::string& path) {
  std::istringstream stream(read_typed_file(path, "a configuration"));
  std::vector<std::string> typed;
  for (const CLI::Option* option : train.get_options())
    if (option->count() > 0) typed.push_back(option->get_name());
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(stream)) {
    if (item.name == "++" || item.name == "--") continue;  // the start and the end of a [section]
    std::string name = item.name == "data" ? item.name : "--" + item.name;
    std::replace(name.begin(), name.end(), '_', '-');
    CLI::Option* option = name == "--config" ? nullptr : train.get_option_no_throw(name);
    if (!item.parents.empty() && item.parents != Names{"train"})
      throw UsageError(fmt::format("{}: \"{}\" is under [{}], but only [train] is read", path, item.name,
                                   item.parents.front()));
    if (!option) throw UsageError(fmt::format("{}: \"{}\" is not a flag of train", path, item.name));
    if (std::any_of(typed.begin(), typed.end(),
                    [&](const std::string& flag) { return overrides(flag, name); }))
      continue;
    option->add_result(item.inputs.empty() ? Names{""} : item.inputs)->run_callback();
  }
}

}  // namespace

std::optional<Call> parse_call(int argc, char** argv) {
  Call call;
  std::string config;
  App app("Train small neural networks, and use them",
          argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "xtape");
  app.footer("Each command has its own --help. To start:\n  xtape train --task spirals")
      ->require_subcommand(0, 1);
  app.set_version_flag("--version", "xtape " XTAPE_VERSION);
  add_train(app, call, config);
  App& resume =
      add_command(app, call, "resume", "Go on with a run that was stopped", "  xtape resume runs/houses-1");
  resume.add_option("folder", call.session.folder, "The run's folder")->required();
  add_session_flags(resume, call);
  add_model_commands(app, call);
  add_other_commands(app, call);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("a command is needed\n\n" + app.help());
    call.command = app.get_subcommands().front()->get_name();
    if (!config.empty()) apply_config(*app.get_subcommand("train"), config);
  } catch (const CLI::Success& asked) {
    std::ostringstream answer;
    app.exit(asked, answer);
    print(answer.str());
    return {};
  } catch (const CLI::Error& error) {
    throw UsageError(fmt::format("{} (see --help)", error.what()));
  }
  return call;
}

}  // namespace xtape::cli
