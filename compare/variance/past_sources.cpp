#include "compare/variance/past_sources.hpp"

#include "packages/pypi/wheel_name.hpp"

#include <map>
#include <mutex>

namespace lockstep::variance {
namespace {

struct Past {
    std::optional<Timestamp> time;
    std::set<ReleaseName> unyanked;
    std::mutex mutex{}; ///< guards the maps of every class here
};

class PastIndex : public WheelIndex {
public:
    PastIndex(WheelIndex& present, Past& past) : present_(present), past_(past) {}

    std::span<const pypi::IndexFile> files(const std::string& project) override {
        const auto all = present_.files(project);
        const std::lock_guard lock(past_.mutex);
        const auto [kept, is_new] = files_.try_emplace(project);
        for (const pypi::IndexFile& file : is_new ? all : all.first(0)) {
            if (past_.time && file.upload_time > past_.time) {
                continue;
            }
            kept->second.push_back(file);
            const auto version =
                file.yanked ? pypi::file_version(file.filename, project) : std::nullopt;
            if (version && past_.unyanked.contains({project, version->str()})) {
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
    Past& past_;
    std::map<std::string, std::vector<pypi::IndexFile>> files_;
};

class PastChannel : public CondaChannel {
public:
    PastChannel(CondaChannel& present, Past& past) : present_(present), past_(past) {}

    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override {
        const auto all = present_.records(subdir, name);
        if (!past_.time) {
            return all;
        }
        const std::lock_guard lock(past_.mutex);
        const auto [kept, is_new] = records_.try_emplace({subdir, name});
        for (const conda::Record& record : is_new ? all : all.first(0)) {
            if (record.upload_time() <= past_.time) {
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
    Past& past_;
    std::map<std::pair<std::string, std::string>, std::vector<conda::Record>> records_;
};

class PastSources : public Sources {
public:
    PastSources(Sources& present, std::optional<Timestamp> time, std::set<ReleaseName> unyanked)
        : present_(present), past_{time, std::move(unyanked)} {}

    WheelIndex& index(const std::string& source) override {
        WheelIndex& present = present_.index(source);
        const std::lock_guard lock(past_.mutex);
        return indexes_.try_emplace(source, present, past_).first->second;
    }

    CondaChannel& channel(const std::string& source) override {
        CondaChannel& present = present_.channel(source);
        const std::lock_guard lock(past_.mutex);
        return channels_.try_emplace(source, present, past_).first->second;
    }

    WheelIndex& direct(const std::string& url) override { return present_.direct(url); }
    std::string source_of(const std::string& url) override { return present_.source_of(url); }

private:
    Sources& present_;
    Past past_;
    std::map<std::string, PastIndex> indexes_;
    std::map<std::string, PastChannel> channels_;
};

} // namespace

std::unique_ptr<Sources> past_sources(Sources& present, std::optional<Timestamp> time,
                                      std::set<ReleaseName> unyanked) {
    return std::make_unique<PastSources>(present, time, std::move(unyanked));
}

} // namespace lockstep::variance
