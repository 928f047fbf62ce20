#include "lockfiles/manifest/job_settings.hpp"

#include "lockfiles/spec/setting_values.hpp"

namespace lockstep {
namespace {

std::string job_word(const std::string& text) {
    return std::string(trim(text));
}

std::string read_job_text(const TomlValue& value) {
    return is_switched_off(value) ? "" : value.parsed(job_word);
}

std::uint64_t read_node_count(const TomlValue& value) {
    if (value.as_count() == 0) {
        throw value.error("a job needs at least one node", {},
                          "write `nodes = 1`, or leave it out");
    }
    return value.as_count();
}

} // namespace

JobSettings read_job_settings(const TomlValue* shared, const TomlValue* own) {
    static const Fields<JobSettings> fields{
        field("account", &JobSettings::account, read_job_text, write_text),
        field("partition", &JobSettings::partition, read_job_text, write_text),
        field("time", &JobSettings::time, read_job_text, write_text),
        field("gpus", &JobSettings::gpus, read_job_text, write_text),
        field("nodes", &JobSettings::nodes, read_node_count, TomlValue::of_number),
        field("scratch", &JobSettings::scratch, read_job_text, write_text),
        field("program", &JobSettings::program, read_job_text, write_text),
        field("options", &JobSettings::options, list_of(job_word), write_texts),
    };
    JobSettings settings;
    for (const TomlValue* table : {shared, own}) {
        if (table != nullptr) {
            fields.read(settings, *table);
        }
    }
    return settings;
}

} // namespace lockstep
