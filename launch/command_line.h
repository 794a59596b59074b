#pragma once

namespace lockstep {

/// All of the `lockstep` program, for `main` to call. Returns the exit status.
int run_command_line(int count, char** arguments);

}  // namespace lockstep
