#pragma once

#include "interop/import/specs/direct_requests.hpp"
#include "interop/import/specs/hashed_requests.hpp"
#include "interop/import/specs/requirement_lines.hpp"

#include <set>

namespace lockstep::interop {

/// Reads lines in the format of pip's requirements files, and the files that they include.
class RequirementsReader {
public:
    /// Fills the settings of `target`, or the shared ones if that is null. `start` is the folder
    /// in which pip would run.
    RequirementsReader(SpecReading& reading, const TargetSpec* target, std::filesystem::path start);

    void read_text(std::string_view text, const std::string& file, bool as_constraints = false);
    void read_line(const std::string& text, const Place& place, bool as_constraint = false);
    /// Reads the file that `option`, a `--requirement` or a `--constraint`, names.
    void include(const PipOption& option, const Place& place);
    /// Hands over the requests and their pins. Call it once, after the last line.
    void finish();

private:
    std::optional<std::string> expanded(const std::string& text, const Place& place);
    void add_request(const std::string& text, bool editable, const Place& place,
                     bool as_constraint);
    void apply_to_request(const PipOption& option, const Place& place);
    void apply_to_file(const PipOption& option, const Place& place);
    void choose_formats(const PipOption& option, const Place& place);
    ImportedSettings& settings() const;

    SpecReading& reading_;
    const TargetSpec* target_;
    DirectRequests direct_;
    std::vector<HashedRequest> requests_;
    bool follows_request_ = false; ///< whether the last line gave the last of `requests_`
    bool has_no_index_ = false;
    std::optional<Place> builds_all_at_; ///< of a `--no-binary :all:` that still counts
    std::vector<std::string> open_files_;
    std::set<std::string> read_files_;
};

} // namespace lockstep::interop
