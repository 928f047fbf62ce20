#pragma once

#include <functional>
#include <future>
#include <thread>

/// Every thread and process starts here, so that those which only save time never take the room of
/// those which a command needs. Login nodes allow a user few of them, and little address space.
namespace lockstep {

/// Starts a thread that the work can do without. The result is not joinable if there is no room.
std::thread start_spare_thread(std::function<void()> body);
/// The same for a task that may throw. The result is not valid if there is no room.
std::future<void> start_spare_task(std::function<void()> task);

/// Allows spare threads by what the user's other programs have left of the limit. Call it before
/// using a library that starts threads of its own, as libcurl does, and cannot wait for room.
void leave_room_for_libraries();

/// True once the system has refused a thread or a process. A spare thread then ends when it can.
bool threads_are_scarce();

/// How many programs to run side by side, each of which may start a few of its own.
std::size_t most_parallel_programs(std::size_t wanted);

/// Throws Error that names the limit if there is no room, even after spare threads have ended.
std::thread start_needed_thread(const std::function<void()>& body);

/// Calls `start`, which gives 0 or an `errno`, and again while spare threads make room for it.
/// Gives the last result, or throws Error that names the limit if there is still no room.
int start_when_room(const std::function<int()>& start);

} // namespace lockstep
