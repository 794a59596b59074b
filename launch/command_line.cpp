#include "launch/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>

#include "cluster/topology.h"
#include "comm/cuda_module.h"
#include "core/stop_signals.h"
#include "core/text.h"
#include "launch/commands.h"
#include "launch/export.h"
#include "launch/import.h"
#include "launch/report.h"
#include "launch/schema.h"
#include "launch/sweep.h"
#include "train/trainer.h"

namespace lockstep {

std::string program_version() { return fmt::format("lockstep " LOCKSTEP_VERSION); }

namespace {

class CommandLine {
 public:
  explicit CommandLine(Context context) : context_(context) {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", fmt::format("{} (backends: cpu{})", program_version(),
                                                   built_with_cuda() ? ", cuda" : ""));
    add_config_commands();
    add_cluster_commands();
    add_model_commands();
    add_data();
    add_import();
    add_sweep();
    add_sharing_commands();
    command(app_, "keys", "Print every config key, with its default", "keys").callback([this] {
      run_keys(context_);
    });
  }

  ExitStatus run(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      if (context_.world.rank() == 0) app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw SharedError(ExitStatus::bad_input, usage_error(error));
    }
    return status_;
  }

 private:
  static CLI::App& command(CLI::App& parent, const std::string& name, const std::string& summary,
                           const std::string& example) {
    return *parent.add_subcommand(name, summary)->footer("Example: lockstep " + example);
  }

  static CLI::App& with_config(CLI::App& command, ConfigArguments& arguments) {
    command.add_option("CONFIG", arguments.path, "A YAML training config")->required();
    command.add_option("OVERRIDE", arguments.overrides, "key=value, by the key's dotted path");
    return command;
  }

  void add_config_commands() {
    with_config(command(app_, "train", "Train a model, alone or under mpirun or srun",
                        "train configs/mnist/lenet.yaml solver.lr=0.02 run.dir=runs/a"),
                config_)
        .callback([this] {
          status_ = train(config_.load(context_.world), context_.world, context_.console);
        });
    with_config(command(app_, "check", "Validate a config; print shapes, FLOPs and memory",
                        "check configs/mnist/lenet.yaml"),
                config_)
        .callback([this] { run_check(config_, context_); });

    CLI::App& bench = with_config(command(app_, "bench", "Time training steps on synthetic input",
                                          "bench configs/mnist/mlp.yaml --json"),
                                  bench_.config);
    CLI::Option* loader =
        bench.add_flag("--loader", bench_.loader, "Time the input pipeline alone");
    bench.add_flag("--profile", bench_.profile, "Also time each op, against the device's limits")
        ->excludes(loader);
    bench.add_option("--seconds", bench_.seconds, "How long to measure")
        ->check(CLI::Range(0.0, 86400.0))
        ->capture_default_str();
    bench.add_flag("--json", bench_.json, "Print JSON");
    bench.callback([this] { run_bench(bench_, context_); });
  }

  static void add_choice(CLI::App& command, const std::string& name, std::string& target,
                         const std::vector<std::string>& choices, const std::string& meaning) {
    command.add_option(name, target, meaning)
        ->check(CLI::IsMember(choices, CLI::ignore_case))
        ->capture_default_str();
  }

  void add_cluster_commands() {
    CLI::App& launch =
        with_config(command(app_, "launch", "Train on a cluster, through mpirun or sbatch",
                            "launch configs/imagenet/resnet50.yaml --cluster cluster/slurm.yaml"),
                    launch_.config);
    launch.add_option("--cluster", launch_.cluster, "A YAML cluster file")->required();
    launch.add_flag("--dry-run", launch_.dry_run, "Only print the command or the script");
    launch.callback([this] { status_ = run_launch(launch_, context_); });

    CLI::App& doctor = command(app_, "doctor", "Under a launcher, test the ranks and their links",
                               "doctor --device cpu");
    add_choice(doctor, "--device", doctor_.device, DeviceConfig::kind_names(), "What to test");
    add_choice(doctor, "--collective", doctor_.collective, DeviceConfig::transport_names(),
               "What sums over the ranks");
    doctor.add_option("--timeout", doctor_.timeout, "Seconds after which a test has stalled")
        ->check(CLI::Range(0.1, 86400.0))
        ->capture_default_str();
    doctor.callback([this] { run_doctor(doctor_, context_); });
  }

  static CLI::App& with_model(CLI::App& command, ModelArguments& arguments) {
    command.add_option("MODEL", arguments.path, "A model, a checkpoint, or their folder")
        ->required();
    command
        .add_option("--batch-size", arguments.batch_size,
                    "Samples per batch, over all ranks; by the model's size if left out")
        ->check(CLI::Range(1, 1 << 30));
    add_choice(command, "--device", arguments.device, DeviceConfig::kind_names(),
               "Where to compute");
    add_choice(command, "--precision", arguments.precision, precision_names(),
               "Of the activations");
    return command;
  }

  void add_model_commands() {
    CLI::App& eval = with_model(command(app_, "eval", "Score a model on a dataset",
                                        "eval runs/lenet --data datasets/mnist/test"),
                                eval_.model);
    eval.add_option("--data", eval_.data, "An LMDB")->required();
    eval.add_flag("--json", eval_.json, "Print JSON");
    eval.callback([this] { run_eval(eval_, context_); });

    CLI::App& predict =
        with_model(command(app_, "predict", "Run a model on pictures, an LMDB, a table or an array",
                           "predict runs/resnet50 photos/ --top 5"),
                   predict_.model);
    predict.add_option("INPUT", predict_.inputs, "Pictures, folders, LMDBs, CSV or .npy files")
        ->required();
    predict.add_option("--output", predict_.output,
                       "A .csv or .tsv file of classes or values, or a .npy file of raw outputs");
    predict.add_option("--top", predict_.top, "How many classes to give for each sample")
        ->check(CLI::Range(1, 1 << 30))
        ->capture_default_str();
    predict.add_option("--classes", predict_.classes,
                       "An LMDB or a text file with the class names");
    predict.add_option("--ignore", predict_.ignored, "Columns of a table to leave out")
        ->delimiter(',')
        ->allow_extra_args(false);
    predict.callback([this] { run_predict(predict_, context_); });
  }

  void add_import() {
    CLI::App& import =
        command(app_, "import", "Convert a model of Caffe, Darknet, FANN or cuda-convnet",
                "import caffe deploy.prototxt --weights net.caffemodel --out imported/net");
    import.add_option("SYSTEM", import_.system, "Whose files they are")
        ->transform(CLI::IsMember({"caffe", "darknet", "fann", "convnet"}, CLI::ignore_case))
        ->required();
    import.add_option("FILE", import_.file, "A net or solver prototxt, .cfg, .net or layer file")
        ->required();
    import.add_option("OVERRIDE", import_.overrides, "key=value, for the config that it writes");
    import.add_option("--weights", import_.weights, "A .caffemodel or .weights file");
    import.add_option("--params", import_.parameters, "cuda-convnet's layer parameter file");
    import.add_option("--mean", import_.mean, "The mean.binaryproto of a Caffe deploy net");
    import.add_option("--classes", import_.classes, "An LMDB or a text file with the class names");
    import.add_option("--out", import_.out, "A new folder for the config and the model")
        ->required();
    import.callback([this] { run_import(import_, context_); });
  }

  void add_sweep() {
    CLI::App& sweep = command(app_, "sweep", "Train many variants at once, over the job's ranks",
                              "sweep configs/mnist/mlp.yaml solver.lr=0.01,0.1 run.seed=1,2,3");
    sweep.add_option("CONFIG", sweep_.path, "A YAML training config")->required();
    sweep.add_option("SETTING", sweep_.settings, "key=a,b,c to vary, or key=value for all")
        ->required();
    sweep.add_option("--group-size", sweep_.group_size, "Ranks per variant")
        ->check(CLI::Range(1, 1 << 30));
    sweep.add_flag("--json", sweep_.json, "Print the ranking as JSON");
    sweep.callback([this] { status_ = run_sweep(sweep_, context_); });
  }

  void add_sharing_commands() {
    CLI::App& onnx = command(app_, "export", "Write a model for other programs",
                             "export runs/lenet --onnx lenet.onnx");
    onnx.add_option("MODEL", export_.model, "A model, a checkpoint, or their folder")->required();
    onnx.add_option("--onnx", export_.onnx, "The file to write")->required();
    onnx.callback([this] { run_export(export_, context_); });

    CLI::App& report = command(app_, "report", "Write an HTML page about one or more runs",
                               "report runs/a runs/b --output compared.html");
    report.add_option("RUN_DIR", report_.runs, "Run folders, or a sweep's folder")->required();
    report.add_option("--output", report_.output, "report.html in the first folder if left out");
    report.callback([this] { run_report(report_, context_); });

    CLI::App& schema = command(app_, "schema", "Print a JSON Schema of configs, for editors",
                               "schema > lockstep.schema.json");
    schema.add_flag("--cluster", cluster_schema_, "That of cluster files");
    schema.callback([this] { run_schema(cluster_schema_, context_); });
  }

  void add_create(CLI::App& data) {
    CLI::App& create = command(data, "create", "Make an LMDB",
                               "data create datasets/pets --folder photos/train --resize 256");
    create.add_option("OUT", data_.path, "The new LMDB's folder")->required();
    CLI::App& source = *create.add_option_group("Source")->require_option(1);
    CLI::Option* idx =
        source.add_option("--idx", data_.idx, "IDX files of images and labels, gzipped or not")
            ->expected(2)
            ->allow_extra_args(false);
    CLI::Option* cifar =
        source.add_option("--cifar", data_.cifar, "Binary batches of CIFAR-10 or CIFAR-100");
    source.add_option("--folder", data_.folder, "JPEG and PNG files, in a subfolder per class");
    CLI::Option* list = source.add_option(
        "--list", data_.list, "A text file with a picture's path and label on each line");

    CLI::Option* csv = source.add_option("--csv", data_.csv, "A table with a sample on each row");
    CLI::Option* fann = source.add_option("--fann", data_.fann, "FANN's training data");
    for (CLI::Option* option :
         {create.add_option("--label", data_.label, "The column of classes, by name or number"),
          create.add_option("--target", data_.targets, "The columns of numbers to learn")
              ->delimiter(',')
              ->allow_extra_args(false),
          create.add_option("--ignore", data_.ignored, "Columns to leave out")
              ->delimiter(',')
              ->allow_extra_args(false)}) {
      option->group("Tables")->needs(csv);
    }
    create
        .add_option("--classes", data_.classes, "Number the classes as this LMDB or text file does")
        ->excludes(idx)
        ->excludes(cifar)
        ->excludes(fann);
    PictureStorage& storage = data_.storage;
    for (CLI::Option* option :
         {create.add_option("--root", data_.root, "Where the list's paths start")->needs(list),
          create.add_option("--resize", storage.resize, "The shorter side, or HEIGHTxWIDTH")
              ->expected(1, 2)
              ->delimiter('x')
              ->allow_extra_args(false)
              ->check(CLI::Range(1, 32768)),
          create.add_flag("--raw", storage.raw, "Store pixels, and not picture files"),
          create.add_flag("--grey,--gray", storage.grey, "Store one channel"),
          create.add_option("--quality", storage.quality, "Of a JPEG that is encoded again")
              ->check(CLI::Range(1, 100))
              ->capture_default_str(),
          create.add_flag("--skip-broken", storage.skip_broken,
                          "Name broken pictures, and go on without them"),
          create.add_option("--threads", storage.threads, "One per core if left out")
              ->check(CLI::Range(1, 1024))}) {
      option->group("Pictures")->excludes(idx)->excludes(cifar)->excludes(csv)->excludes(fann);
    }
    create.callback([this] { run_data_create(data_, context_); });
  }

  void add_data() {
    CLI::App& data = command(app_, "data", "Make and inspect datasets", "data get mnist");
    data.require_subcommand(1);
    add_create(data);

    CLI::App& info = command(data, "info", "Verify an LMDB and count its samples",
                             "data info datasets/mnist/train");
    info.add_option("LMDB", data_.path, "Its folder or file")->required();
    info.add_flag("--json", data_.json, "Print JSON");
    info.callback([this] { run_data_info(data_, context_); });

    CLI::App& get = command(data, "get", "Download a public dataset and make its LMDBs",
                            "data get fashion-mnist");
    get.add_option("NAME", data_.name, "mnist, fashion-mnist or cifar10")->required();
    get.add_option("--out", data_.path, "Where train/ and test/ go; datasets/NAME if left out");
    get.add_option("--mirror", data_.mirror, "A URL or a folder with the publisher's files");
    get.callback([this] { run_data_get(data_, context_); });
  }

  std::string usage_error(const CLI::ParseError& error) {
    CLI::App* chosen = &app_;
    std::string words = "lockstep";
    while (!chosen->get_subcommands().empty()) {
      chosen = chosen->get_subcommands().front();
      words += " " + chosen->get_name();
    }
    std::vector<std::string> commands;
    for (const CLI::App* any : chosen->get_subcommands({})) {
      if (!any->get_name().empty()) commands.push_back(any->get_name());
    }
    const std::vector<std::string> unknown = chosen->remaining();
    if (commands.empty() || unknown.empty()) {
      return fmt::format("{}; see '{} --help'", error.what(), words);
    }
    return fmt::format("unknown command '{}'{}", unknown[0], suggest(unknown[0], commands));
  }

  Context context_;
  CLI::App app_{"Lockstep: data-parallel training on GPUs and CPUs", "lockstep"};
  ConfigArguments config_;
  BenchArguments bench_;
  LaunchArguments launch_;
  DoctorArguments doctor_;
  EvalArguments eval_;
  PredictArguments predict_;
  DataArguments data_;
  ImportArguments import_;
  SweepArguments sweep_;
  ExportArguments export_;
  ReportArguments report_;
  bool cluster_schema_ = false;
  ExitStatus status_ = ExitStatus::done;
};

ExitStatus run(int count, char** arguments) {
  World world;
  Console console(world.rank() == 0);
  try {
    world.together([&] { world.check_launcher(); });
    world.expect_same(program_version(), "its version of Lockstep");
    return CommandLine({world, console}).run(count, arguments);
  } catch (const SharedError& error) {
    if (world.rank() == 0) print_error(error.what());
    return error.status();
  } catch (const std::exception& error) {
    world.abort(error);
  }
}

}  // namespace

int run_command_line(int count, char** arguments) {
  // A file size limit should fail a write with a message, not kill the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // A scheduler's warning may come while MPI is still starting.
  catch_stop_signals({SIGUSR1});
  try {
    Topology::undo_openmp_binding();
    return static_cast<int>(run(count, arguments));
  } catch (const std::exception& error) {
    print_error(error.what());
    return static_cast<int>(status_of(error));
  }
}

}  // namespace lockstep
