#pragma once

#include "packages/sources.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace lockstep::variance {

/// A project and one of its versions, in normal form.
using ReleaseName = std::pair<std::string, std::string>;

/// Sources as they were: without later uploads, and before some releases were yanked. Files
/// without a date stay, and deleted files cannot come back.
class PastSources : public Sources {
public:
    PastSources(Sources& present, std::optional<Timestamp> time, std::set<ReleaseName> unyanked);
    ~PastSources() override;

    WheelIndex& index(const std::string& source) override;
    CondaChannel& channel(const std::string& source) override;
    WheelIndex& direct(const std::string& url) override { return present_.direct(url); }
    std::string source_of(const std::string& url) override { return present_.source_of(url); }

private:
    class Index;
    class Channel;

    Sources& present_;
    std::optional<Timestamp> time_;
    std::set<ReleaseName> unyanked_;
    std::mutex mutex_;
    std::map<std::string, std::unique_ptr<Index>> indexes_;
    std::map<std::string, std::unique_ptr<Channel>> channels_;
};

} // namespace lockstep::variance
