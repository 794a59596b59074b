#include "launch/report.h"

#include "launch/output_file.h"
#include "train/report/page.h"

namespace lockstep {

void run_report(const ReportArguments& arguments, Context context) {
  const Path first = arguments.runs.front();
  const Path output = arguments.output.empty() ? first / "report.html" : Path(arguments.output);
  context.world.on_first_rank([&] {
    const std::vector<RunRecord> runs = read_runs(arguments.runs, context.console);
    const std::string title = arguments.runs.size() == 1 ? folder_name(first) : "Runs compared";
    write_output(output, "--output", report_page(title, runs));
  });
  context.console.result("Report: {}", output.string());
}

}  // namespace lockstep
