#include "compare/variance/past_sources.hpp"

#include "packages/pypi/wheel_name.hpp"

namespace lockstep::variance {

class PastSources::Index : public WheelIndex {
public:
    Index(WheelIndex& present, PastSources& past) : present_(present), past_(past) {}

    std::span<const pypi::IndexFile> files(const std::string& project) override {
        const auto all = present_.files(project);
        const std::lock_guard lock(past_.mutex_);
        const auto [kept, is_new] = files_.try_emplace(project);
        for (const pypi::IndexFile& file : is_new ? all : all.first(0)) {
            if (past_.time_ && file.upload_time > past_.time_) {
                continue;
            }
            kept->second.push_back(file);
            const auto version =
                file.yanked ? pypi::file_version(file.filename, project) : std::nullopt;
            if (version && past_.unyanked_.contains({project, version->str()})) {
                kept->second.back().yanked.reset();
            }
        }
        return kept->second;
    }

    void prefetch_files(const std::string& project) override { present_.prefetch_files(project); }
    bool has_cheap_metadata(const pypi::IndexFile& wheel) override {
        return present_.has_cheap_metadata(wheel);
    }
    void prefetch_metadata(const pypi::IndexFile& wheel) override {
        present_.prefetch_metadata(wheel);
    }
    const pypi::Metadata& metadata(const pypi::IndexFile& wheel) override {
        return present_.metadata(wheel);
    }
    void prefetch_identity(const pypi::IndexFile& file) override {
        present_.prefetch_identity(file);
    }
    FileIdentity identity(const pypi::IndexFile& file) override { return present_.identity(file); }

private:
    WheelIndex& present_;
    PastSources& past_;
    std::map<std::string, std::vector<pypi::IndexFile>> files_;
};

class PastSources::Channel : public CondaChannel {
public:
    Channel(CondaChannel& present, PastSources& past) : present_(present), past_(past) {}

    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override {
        const auto all = present_.records(subdir, name);
        if (!past_.time_) {
            return all;
        }
        const std::int64_t last_second = past_.time_->seconds;
        const std::lock_guard lock(past_.mutex_);
        const auto [kept, is_new] = records_.try_emplace({subdir, name});
        for (const conda::Record& record : is_new ? all : all.first(0)) {
            if (record.timestamp_ms / 1000 <= last_second) {
                kept->second.push_back(record);
            }
        }
        return kept->second;
    }

    void prefetch_records(const std::string& subdir, const std::string& name) override {
        present_.prefetch_records(subdir, name);
    }
    std::vector<std::string> names(const std::string& subdir) override {
        return present_.names(subdir);
    }
    FileIdentity identity(const conda::Record& record) override {
        return present_.identity(record);
    }

private:
    CondaChannel& present_;
    PastSources& past_;
    std::map<std::pair<std::string, std::string>, std::vector<conda::Record>> records_;
};

PastSources::PastSources(Sources& present, std::optional<Timestamp> time,
                         std::set<ReleaseName> unyanked)
    : present_(present), time_(time), unyanked_(std::move(unyanked)) {}

PastSources::~PastSources() = default;

WheelIndex& PastSources::index(const std::string& source) {
    WheelIndex& present = present_.index(source);
    const std::lock_guard lock(mutex_);
    auto& index = indexes_[source];
    if (!index) {
        index = std::make_unique<Index>(present, *this);
    }
    return *index;
}

CondaChannel& PastSources::channel(const std::string& source) {
    CondaChannel& present = present_.channel(source);
    const std::lock_guard lock(mutex_);
    auto& channel = channels_[source];
    if (!channel) {
        channel = std::make_unique<Channel>(present, *this);
    }
    return *channel;
}

} // namespace lockstep::variance
