#include "deploy/image/helper.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/threads.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

std::vector<char*> helper_words(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

/// Unlike a pipe, it needs no reader.
Descriptor nameless_file() {
    const fs::path path = fs::temp_directory_path() / ("lockstep-" + unique_suffix());
    const File file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    ::unlink(path.c_str());
    return Descriptor(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 3));
}

} // namespace

std::string tool_hint(const std::string& package) {
    return fmt::format("try `module avail {0}`, or install it without root:\n"
                       "micromamba create -p ~/tools -c conda-forge {0} && export "
                       "PATH=$PATH:~/tools/bin",
                       package);
}

fs::path require_tool(const std::vector<std::string>& names, const std::string& package,
                      const std::string& purpose, const Variables& variables) {
    for (const std::string& name : names) {
        if (const auto found = find_program(name, variables)) {
            return fs::absolute(*found);
        }
    }
    throw Error(ErrorCode::not_found, fmt::format("{} needs `{}`", purpose, names.front()),
                {"there is no such program on `PATH`"}, tool_hint(package));
}

Helper::Helper(std::vector<std::string> arguments, const Variables& variables,
               const std::function<void()>& prepare)
    : output_(nameless_file()) {
    std::vector<std::string> entries;
    for (const auto& [name, value] : variables) {
        entries.push_back(fmt::format("{}={}", name, value));
    }
    const std::vector<char*> argv = helper_words(arguments);
    const std::vector<char*> envp = helper_words(entries);
    // A socket, so that a program that stops reading raises no SIGPIPE.
    std::array<int, 2> ends{-1, -1};
    const bool connected = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
    input_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    const pid_t parent = ::getpid();
    const auto start = [this] {
        child_ = ::fork();
        return child_ < 0 ? errno : 0;
    };
    if (const int failure = connected ? start_when_room(start) : errno) {
        throw system_failure(fmt::format("cannot run `{}`", arguments[0]), failure);
    }
    if (child_ == 0) {
        ::dup2(theirs.get(), STDIN_FILENO);
        ::dup2(output_.get(), STDOUT_FILENO);
        ::dup2(output_.get(), STDERR_FILENO);
        if (prepare) {
            prepare();
        }
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (::getppid() == parent) {
            ::execve(argv[0], argv.data(), envp.data());
        }
        ::_exit(126);
    }
}

Helper::~Helper() {
    if (child_ > 0 && !status_) {
        ::kill(child_, SIGKILL);
        while (::waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
        }
    }
}

bool Helper::feed(std::string_view bytes) {
    while (!bytes.empty()) {
        check_interrupt();
        const ssize_t count =
            ::send(input_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno == EAGAIN) {
            pollfd room{input_.get(), POLLOUT, 0};
            ::poll(&room, 1, 100);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

std::optional<int> Helper::status() {
    if (int state = 0; !status_ && ::waitpid(child_, &state, WNOHANG) != 0) {
        status_ = WIFSIGNALED(state) ? 128 + WTERMSIG(state) : WEXITSTATUS(state);
    }
    return status_;
}

int Helper::finish() {
    input_ = Descriptor();
    while (true) {
        check_interrupt();
        if (const std::optional<int> ended = status()) {
            return *ended;
        }
        ::poll(nullptr, 0, 5);
    }
}

std::string Helper::output() const {
    constexpr off_t kept = 2000;
    std::string text(kept, '\0');
    const off_t start = std::max<off_t>(::lseek(output_.get(), 0, SEEK_CUR) - kept, 0);
    const ssize_t count = ::pread(output_.get(), text.data(), text.size(), start);
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return std::string(trim(text));
}

} // namespace lockstep::deploy
