#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

/// What the two halves of the LibTorch runner share. Neither links lockstep's libraries, whose own
/// dependencies could displace an environment's. bench/protocol.hpp describes the messages.
namespace lockstep::runner {

struct ParsedRequest {
    std::vector<std::pair<std::string, std::string>> settings;
    std::string source;

    std::vector<std::string> all(std::string_view key) const {
        std::vector<std::string> values;
        for (const auto& [name, value] : settings) {
            if (name == key) {
                values.push_back(value);
            }
        }
        return values;
    }
};

struct Reply {
    std::FILE* stream;

    void send(const std::string& head, std::string_view content = "") const {
        std::fprintf(stream, "\n@lockstep %s %zu\n", head.c_str(), content.size());
        std::fwrite(content.data(), 1, content.size(), stream);
        std::fflush(stream);
    }
    void fact(const std::string& name, std::string_view value) const {
        send("fact " + name, value);
    }
};

} // namespace lockstep::runner

/// The entry of the half that uses LibTorch. Gives false after it has sent an `abort`.
extern "C" bool lockstep_run_workloads(const lockstep::runner::ParsedRequest& request,
                                       const lockstep::runner::Reply& reply);
