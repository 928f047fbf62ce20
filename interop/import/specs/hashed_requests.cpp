#include "interop/import/specs/hashed_requests.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

using Namesakes = std::vector<const HashedRequest*>;

void leave_hashes(SpecReading& reading, const HashedRequest& line,
                  const std::vector<std::string>& hashes, const std::string& reason,
                  const std::string& hint) {
    reading.leave(line.place, line.request.str() + " --hash", reason, hint, join(hashes, "\n"));
}

void keep_checkable_hashes(SpecReading& reading, HashedRequest& line) {
    std::set<std::string> checkable;
    std::vector<std::string> others;
    for (const std::string& hash : line.hashes) {
        if (hash.starts_with("sha256:") || hash.starts_with("md5:")) {
            checkable.insert(hash);
        } else {
            others.push_back(hash);
        }
    }
    line.hashes.assign(checkable.begin(), checkable.end());
    if (!others.empty() && checkable.empty()) {
        leave_hashes(reading, line, others, "lockstep compares SHA-256, not SHA-384 or SHA-512",
                     "write the file again with `--hash=sha256:` values");
    } else if (!others.empty()) {
        reading.warn(line.place,
                     fmt::format("of the hashes of `{}`, those of SHA-384 and SHA-512 are not "
                                 "compared, so its file must have one of the others",
                                 line.request.name),
                     "", join(others, "\n"));
    }
}

/// The one version that a request allows, or "".
std::string exact_version(const pypi::Requirement& request) {
    for (const pypi::Specifier& clause : request.specifiers.clauses()) {
        if (pypi::SpecifierSet({clause}).is_pin()) {
            return clause.arbitrary_text.empty() ? clause.version.str() : clause.arbitrary_text;
        }
    }
    const auto version = pypi::file_version(Url(request.url).filename(), request.name);
    return version ? version->str() : "";
}

/// An address is one file, so it holds its hash itself.
void move_hash_to_address(SpecReading& reading, HashedRequest& line) {
    std::string& url = line.request.url;
    if (url.empty() || line.hashes.empty()) {
        return;
    }
    const std::string field = replace_all(line.hashes.front(), ":", "=");
    const bool is_archive = !url.starts_with("git+");
    if (is_archive && line.hashes.size() == 1 && field.starts_with("sha256=") &&
        url.find("sha256=") == url.npos) {
        url += (url.find('#') == url.npos ? "#" : "&") + field;
        line.hashes.clear();
    } else if (line.hashes.size() == 1 && url.find(field) != url.npos) {
        line.hashes.clear();
    } else if (exact_version(line.request).empty()) {
        leave_hashes(reading, line, line.hashes, "its address names no one file to compare", "");
        line.hashes.clear();
    }
}

/// As in pip, a file must be allowed by every line that has hashes.
Pin pin_of_lines(const Namesakes& lines) {
    Pin pin;
    for (const HashedRequest* line : lines) {
        const std::string version = exact_version(line->request);
        const bool differs =
            !version.empty() && !pin.version.empty() &&
            pypi::Version::try_parse(version) != pypi::Version::try_parse(pin.version);
        const bool had_hashes = !pin.hashes.empty();
        if (!had_hashes) {
            pin.hashes = line->hashes;
        } else if (!line->hashes.empty()) {
            std::erase_if(pin.hashes, [&](const std::string& hash) {
                return !std::ranges::binary_search(line->hashes, hash);
            });
        }
        if (differs || (had_hashes && pin.hashes.empty())) {
            throw input_error(line->place,
                              fmt::format("`{}` is listed again with {}", line->request.name,
                                          differs ? "another version" : "other hashes"),
                              {"it is also at " + lines[0]->place.str()}, "keep one of the two");
        }
        pin.version = version.empty() ? pin.version : version;
    }
    if (!pin.hashes.empty() && pin.version.empty()) {
        throw input_error(
            lines.front()->place,
            fmt::format("`{}` has hashes but no exact version", lines.front()->request.str()), {},
            "pin it with `==`, as pip also demands");
    }
    return pin;
}

/// The lines whose markers hold on a target. Nothing if that depends on a Python yet to be chosen.
std::optional<Namesakes> lines_for_target(const SpecReading& reading, const Namesakes& lines,
                                          const TargetSpec& target) {
    Namesakes applying;
    for (const HashedRequest* line : lines) {
        const auto holds = reading.holds(line->request.marker, target);
        if (!holds) {
            return std::nullopt;
        }
        if (*holds) {
            applying.push_back(line);
        }
    }
    return applying;
}

void pin_per_target(SpecReading& reading, const Namesakes& lines,
                    const std::vector<TargetSpec>& targets) {
    std::set<const HashedRequest*> used;
    std::string open;
    for (const TargetSpec& target : targets) {
        const auto applying = lines_for_target(reading, lines, target);
        if (!applying) {
            open = target.name;
        } else if (Pin pin = pin_of_lines(*applying); !pin.hashes.empty()) {
            reading.result.targets[target.name].pypi_pins[lines[0]->request.name] = std::move(pin);
            used.insert(applying->begin(), applying->end());
        }
    }
    for (const HashedRequest* line : lines) {
        if (line->hashes.empty() || (open.empty() && used.contains(line))) {
            continue;
        }
        if (open.empty()) {
            reading.warn(line->place,
                         fmt::format("`{}` is for no target, so its hashes are not kept",
                                     line->request.str()),
                         "import again once the project has such a target",
                         join(line->hashes, "\n"));
        } else {
            leave_hashes(reading, *line, line->hashes,
                         "which hashes apply depends on the Python of `" + open + "`",
                         "name one version with `--python`");
        }
    }
}

} // namespace

std::string parse_pip_hash(std::string_view text) {
    static const std::map<std::string, std::size_t> lengths{
        {"md5", 32}, {"sha256", 64}, {"sha384", 96}, {"sha512", 128}};
    std::string hash = to_lower(text);
    const auto fields = split(hash, ':');
    const auto length = lengths.find(std::string(fields.front()));
    const auto invalid = [&](const std::string& cause) {
        return Error(ErrorCode::invalid_input, fmt::format("invalid hash `{}`", text), {cause},
                     "`pip hash FILE` prints a file's");
    };
    if (fields.size() != 2 || length == lengths.end()) {
        throw invalid("it does not start with `sha256:`");
    }
    if (fields[1].size() != length->second || !is_lower_hex(fields[1])) {
        throw invalid(fmt::format("expected {} hexadecimal digits", length->second));
    }
    return hash;
}

void add_hashed_requests(SpecReading& reading, std::vector<HashedRequest> requests,
                         ImportedSettings& into, const std::vector<TargetSpec>& targets) {
    std::map<std::string, Namesakes> by_name;
    for (HashedRequest& line : requests) {
        keep_checkable_hashes(reading, line);
        move_hash_to_address(reading, line);
        (line.is_constraint ? into.constraints : into.pypi).push_back(line.request);
        by_name[line.request.name].push_back(&line);
    }
    for (const auto& [name, lines] : by_name) {
        std::set<std::string> markers;
        bool has_hashes = false;
        for (const HashedRequest* line : lines) {
            markers.insert(line->request.marker.str());
            has_hashes |= !line->hashes.empty();
        }
        if (has_hashes && markers.size() == 1) {
            into.pypi_pins[name] = pin_of_lines(lines);
        } else if (has_hashes) {
            pin_per_target(reading, lines, targets);
        }
    }
}

} // namespace lockstep::interop
