#pragma once

namespace lockstep {

/// From now on SIGINT, SIGTERM and SIGHUP only ask the program to stop. A second one ends it.
void catch_interrupts();

/// The signal that asked the program to stop, or 0.
int interrupting_signal();

/// Throws Error once a stop was asked for. Every long loop and wait calls this, so that cleaning
/// up is left to destructors.
void check_interrupt();

} // namespace lockstep
