#include "cli/frame/failures.hpp"

#include "base/interrupt.hpp"
#include "base/os/limits.hpp"
#include "base/text.hpp"
#include "cli/frame/command.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace lockstep::cli {
namespace {

std::atomic<bool>& memory_ran_out() {
    static std::atomic<bool> ran_out = false;
    return ran_out;
}

/// A failure that came of a limit gets the limit as its cause, in place of any other advice.
Error with_limit_named(const Error& error) {
    const auto shortage = memory_ran_out()   ? Shortage::memory
                          : error.shortage() ? error.shortage()
                                             : shortage_in(error.foreign_words());
    return shortage ? blamed_on(error, *shortage) : error;
}

} // namespace

void watch_memory() {
    std::set_new_handler([] {
        memory_ran_out() = true;
        throw std::bad_alloc();
    });
    static const std::terminate_handler usual = std::set_terminate([] {
        if (!memory_ran_out()) {
            usual();
        }
        std::fputs("error: out of memory\n  hint: `ulimit -v` and `ulimit -d` show your limits; "
                   "raise them, or run this in a job\n",
                   stderr);
        std::_Exit(exit_failure);
    });
}

Error current_failure() {
    try {
        check_interrupt();
        throw;
    } catch (const Interrupted&) {
        return {ErrorCode::interrupted, "interrupted", {}, "run the same command to carry on"};
    } catch (const Error& error) {
        return with_limit_named(error);
    } catch (const fs::filesystem_error& error) {
        return with_limit_named(
            system_failure("cannot use `" + error.path1().string() + "`", error.code().value()));
    } catch (const std::bad_alloc&) {
        return shortage_failure(Shortage::memory);
    } catch (const std::exception& error) {
        if (const auto shortage = memory_ran_out() ? Shortage::memory : shortage_in(error.what())) {
            return shortage_failure(*shortage);
        }
        return {ErrorCode::internal,
                "lockstep has a bug",
                {error.what()},
                "please report it, with the output of the same command under `-v`"};
    }
}

Json error_json(const Error& error, const Console& console) {
    std::vector<std::string> message{error.what()};
    message.insert(message.end(), error.causes().begin(), error.causes().end());
    return Json::Object{{"code", to_string(error.code())},
                        {"message", console.safe_message(join(message, "\n"))},
                        {"hint", console.safe_message(error.hint())}};
}

} // namespace lockstep::cli
