#include "launch/command_line.h"

int main(int count, char** arguments) { return lockstep::run_command_line(count, arguments); }
