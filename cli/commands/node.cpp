#include "cli/commands/commands.hpp"
#include "cli/frame/invocation.hpp"
#include "install/node/storage.hpp"
#include "project/environment/on_node.hpp"

namespace lockstep::cli {
namespace {

struct NodeOptions {
    std::string action;
    fs::path path;
    std::vector<std::string> arguments;
};

int run_node_action(Invocation& invocation, const NodeOptions& options) {
    if (options.action == "enter") {
        enter_node_copy(options.path, options.arguments, invocation);
    }
    if (options.action == "leave") {
        leave_node_copy(options.path, invocation.reporter);
    } else {
        watch_node_copy(options.path);
    }
    return exit_done;
}

} // namespace

std::optional<Command> node_command_for(const std::vector<std::string>& words) {
    constexpr int exit_own_failure = 125;
    constexpr std::size_t before_arguments = 3;
    if (words.size() < before_arguments || words[0] != node_command) {
        return std::nullopt;
    }
    const auto o = std::make_shared<NodeOptions>(
        NodeOptions{words[1], words[2], {words.begin() + before_arguments, words.end()}});
    return Command{
        .name = node_command, .run = runs(run_node_action, o), .failure_status = exit_own_failure};
}

} // namespace lockstep::cli
