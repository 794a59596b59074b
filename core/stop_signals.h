#pragma once

#include <initializer_list>

namespace lockstep {

/// From now on these signals only ask for a stop.
void catch_stop_signals(std::initializer_list<int> signals);
bool stop_requested();

/// How many times Ctrl-C has asked. Unless that is `counted`, a second one ends the process.
void catch_interrupts(bool counted);
int interrupts();

}  // namespace lockstep
