#include "base/os/process.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/threads.hpp"
#include "base/text.hpp"

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

/// The arguments of execve, made beforehand because the child may not allocate.
class Launch {
public:
    Launch(std::vector<std::string> arguments, const Variables& variables,
           const std::optional<fs::path>& found = std::nullopt)
        : arguments_(std::move(arguments)) {
        const auto program = found ? found : find_program(arguments_.at(0), variables);
        if (!program) {
            throw Error(ErrorCode::not_found, fmt::format("cannot run `{}`", arguments_[0]),
                        {"there is no such program on `PATH`"});
        }
        program_ = fs::absolute(*program);
        for (const auto& [name, value] : variables) {
            variables_.push_back(fmt::format("{}={}", name, value));
        }
        argv_ = pointers(arguments_);
        envp_ = pointers(variables_);
    }

    /// Returns only on failure, with errno.
    int execute() const {
        ::execvpe(program_.c_str(), argv_.data(), envp_.data());
        return errno;
    }
    /// `start` forks, and gives what `fork` does. Waits for room if the system has none.
    pid_t fork_with(const std::function<pid_t()>& start) const {
        pid_t child = -1;
        if (const int number = start_when_room([&] {
                child = start();
                return child < 0 ? errno : 0;
            })) {
            throw failure(number);
        }
        return child;
    }
    Error failure(int number) const {
        return system_failure(fmt::format("cannot run `{}`", arguments_[0]), number);
    }

private:
    static std::vector<char*> pointers(std::vector<std::string>& words) {
        std::vector<char*> result(words.size() + 1);
        for (std::size_t i = 0; i < words.size(); ++i) {
            result[i] = words[i].data();
        }
        return result;
    }

    std::vector<std::string> arguments_;
    std::vector<std::string> variables_;
    fs::path program_;
    std::vector<char*> argv_;
    std::vector<char*> envp_;
};

/// A pipe between us and a child. The input is a socket, so that a child that stops reading
/// raises no SIGPIPE.
struct ChildPipe {
    Descriptor ours;
    Descriptor theirs;

    explicit ChildPipe(bool to_child) {
        std::array<int, 2> ends{};
        if ((to_child ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                      : ::pipe2(ends.data(), O_CLOEXEC)) != 0) {
            throw system_failure("cannot start a program", errno);
        }
        ours = Descriptor(ends[0]);
        theirs = Descriptor(ends[1]);
    }
    void read_into(std::string& text) {
        std::array<char, 65536> buffer;
        const ssize_t count = ::read(ours.get(), buffer.data(), buffer.size());
        if (count > 0) {
            text.append(buffer.data(), static_cast<std::size_t>(count));
        } else if (count == 0 || errno != EINTR) {
            ours = Descriptor();
        }
    }
};

/// Sends what fits without waiting, and takes it off `text`. False if the child reads no more.
bool send_some(const Descriptor& socket, std::string_view& text) {
    const ssize_t count =
        ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    text.remove_prefix(count > 0 ? static_cast<std::size_t>(count) : 0);
    return count >= 0 || errno == EINTR || errno == EAGAIN;
}

int exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/// Takes a child's output. Unlike a pipe, it needs no reader.
File nameless_file() {
    File file(fs::temp_directory_path() / ("lockstep-" + unique_suffix()),
              O_RDWR | O_CREAT | O_EXCL, 0600);
    ::unlink(file.path().c_str());
    // Clear of the standard descriptors, which the child's own replace.
    return {file.path(), Descriptor(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 3))};
}

struct ChildPipes {
    ChildPipe in{true};
    ChildPipe out{false};
    ChildPipe err{false};
    ChildPipe report{false}; ///< carries errno if the child cannot become the program
};

[[noreturn]] void become(const Launch& launch, const ProcessRequest& request, ChildPipes& pipes) {
    const bool is_merged = request.output == ProcessRequest::Output::merged;
    ::dup2(pipes.in.theirs.get(), STDIN_FILENO);
    ::dup2(pipes.out.theirs.get(), STDOUT_FILENO);
    ::dup2((is_merged ? pipes.out : pipes.err).theirs.get(), STDERR_FILENO);
    const bool moved = request.directory.empty() || ::chdir(request.directory.c_str()) == 0;
    const int number = moved ? launch.execute() : errno;
    ::_exit(::write(pipes.report.theirs.get(), &number, sizeof number) > 0 ? 127 : 126);
}

/// The child borrows our memory until it is the program: a copy would cost more than a short
/// program does, and could fail where memory is limited. posix_spawn cannot change folders in
/// glibc 2.17.
[[gnu::noinline]] pid_t start_child(const Launch& launch, const ProcessRequest& request,
                                    ChildPipes& pipes) {
    const pid_t child = ::vfork(); // NOLINT(bugprone-unsafe-functions)
    if (child == 0) {
        become(launch, request, pipes);
    }
    return child;
}

/// Moves the child's input and output until it has ended, and gives its wait status. A daemon
/// that it leaves behind may hold the pipes open, so their end is not waited for.
int attend(pid_t child, std::string_view input, ChildPipes& pipes, ProcessResult& result) {
    int status = 0;
    std::optional<std::chrono::steady_clock::time_point> end_of_grace;
    constexpr long shortest_pause = 20'000;
    constexpr long longest_pause = 50'000'000;
    timespec pause{.tv_nsec = shortest_pause};
    for (bool ended = false;; ended = ended || ::waitpid(child, &status, WNOHANG) != 0) {
        std::array<pollfd, 3> waits{{{pipes.in.ours.get(), POLLOUT, 0},
                                     {pipes.out.ours.get(), POLLIN, 0},
                                     {pipes.err.ours.get(), POLLIN, 0}}};
        pause.tv_nsec = ended ? 0 : pause.tv_nsec;
        const int ready = ::ppoll(waits.data(), waits.size(), &pause, nullptr);
        if (ended && ready <= 0) {
            return status;
        }
        pause.tv_nsec = ready > 0 ? shortest_pause : std::min(2 * pause.tv_nsec, longest_pause);
        if (waits[0].revents != 0 && (!send_some(pipes.in.ours, input) || input.empty())) {
            pipes.in.ours = Descriptor();
        }
        if (waits[1].revents != 0) {
            pipes.out.read_into(result.out);
        }
        if (waits[2].revents != 0) {
            pipes.err.read_into(result.err);
        }
        if (ended || interrupting_signal() == 0) {
            continue;
        }
        if (const auto now = std::chrono::steady_clock::now(); !end_of_grace) {
            end_of_grace = now + std::chrono::seconds(5);
            ::kill(child, SIGTERM);
        } else if (now > *end_of_grace) {
            ::kill(child, SIGKILL);
        }
    }
}

} // namespace

Variables current_variables() {
    Variables variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if (const std::size_t at = text.find('='); at != std::string_view::npos) {
            variables.emplace(text.substr(0, at), text.substr(at + 1));
        }
    }
    return variables;
}

std::optional<fs::path> find_program(std::string_view name, const Variables& variables) {
    if (name.find('/') != std::string_view::npos) {
        return path_exists(name) ? std::optional<fs::path>(name) : std::nullopt;
    }
    const std::string path =
        variables.contains("PATH") ? variable(variables, "PATH") : "/usr/bin:/bin";
    for (const std::string_view folder : split(path, ':')) {
        fs::path program = fs::path(folder.empty() ? "." : folder) / name;
        if (::access(program.c_str(), X_OK) == 0 && leads_to_file(program)) {
            return program;
        }
    }
    return std::nullopt;
}

ProcessResult run_process(const ProcessRequest& request) {
    const Launch launch(request.arguments, request.variables);
    ChildPipes pipes;
    const pid_t child = launch.fork_with([&] { return start_child(launch, request, pipes); });
    for (ChildPipe* pipe : {&pipes.in, &pipes.out, &pipes.err, &pipes.report}) {
        pipe->theirs = Descriptor();
    }
    ProcessResult result;
    const int status = attend(child, request.input, pipes, result);
    check_interrupt();
    int number = 0;
    ::fcntl(pipes.report.ours.get(), F_SETFL, O_NONBLOCK);
    if (::read(pipes.report.ours.get(), &number, sizeof number) > 0) {
        throw launch.failure(number);
    }
    result.status = exit_status(status);
    return result;
}

BackgroundProcess::BackgroundProcess(std::vector<std::string> arguments, const Variables& variables,
                                     const std::function<void()>& prepare)
    : output_(nameless_file()) {
    const Launch launch(std::move(arguments), variables);
    ChildPipe input(true);
    const pid_t parent = ::getpid();
    child_ = launch.fork_with(::fork);
    if (child_ == 0) {
        ::dup2(input.theirs.get(), STDIN_FILENO);
        ::dup2(output_.descriptor(), STDOUT_FILENO);
        ::dup2(output_.descriptor(), STDERR_FILENO);
        if (prepare) {
            prepare();
        }
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (::getppid() == parent) {
            launch.execute();
        }
        ::_exit(126);
    }
    input_ = std::move(input.ours);
}

BackgroundProcess::~BackgroundProcess() {
    if (child_ > 0 && !status_) {
        ::kill(child_, SIGKILL);
        while (::waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
        }
    }
}

bool BackgroundProcess::feed(std::string_view bytes) {
    while (!bytes.empty()) {
        check_interrupt();
        if (!send_some(input_, bytes)) {
            return false;
        }
        if (pollfd room{input_.get(), POLLOUT, 0}; !bytes.empty()) {
            ::poll(&room, 1, 100);
        }
    }
    return true;
}

std::optional<int> BackgroundProcess::status() {
    if (int state = 0; !status_ && ::waitpid(child_, &state, WNOHANG) != 0) {
        status_ = exit_status(state);
    }
    return status_;
}

int BackgroundProcess::finish() {
    input_ = Descriptor();
    while (true) {
        check_interrupt();
        if (const std::optional<int> ended = status()) {
            return *ended;
        }
        ::poll(nullptr, 0, 5);
    }
}

std::string BackgroundProcess::output() const {
    return std::string(trim(output_.read_end(2000)));
}

void start_detached(const std::vector<std::string>& arguments, const Variables& variables) {
    const Launch launch(arguments, variables);
    std::vector<int> open;
    for (const std::string& name : names_in("/proc/self/fd")) {
        open.push_back(static_cast<int>(parse_unsigned(name).value_or(0)));
    }
    const pid_t child = ::fork();
    if (child == 0) {
        std::ranges::for_each(open, ::close);
        if (::setsid() >= 0 && ::chdir("/") == 0 && ::open("/dev/null", O_RDWR) == 0 &&
            ::dup(0) == 1 && ::dup(0) == 2 && ::fork() == 0) {
            launch.execute();
        }
        ::_exit(0);
    }
    while (child > 0 && ::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
}

void replace_process(const std::vector<std::string>& arguments, const Variables& variables,
                     const std::optional<fs::path>& found) {
    const Launch launch(arguments, variables, found);
    throw launch.failure(launch.execute());
}

} // namespace lockstep
