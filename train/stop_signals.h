#pragma once

namespace lockstep {

/// From now on USR1, TERM and INT only ask for a stop. A second INT ends the process at once.
void catch_stop_signals();
bool stop_requested();

}  // namespace lockstep
