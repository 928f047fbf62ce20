#include "install/tree/bytecode_parts.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"
#include "install/store/store.hpp"
#include "install/tree/bytecode.hpp"
#include "packages/pypi/version.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <iterator>
#include <span>

namespace lockstep {
namespace {

constexpr std::string_view bytecode_part_format = "lockstep bytecode part 1\n";
constexpr const char* bytecode_part_member = "bytecode";

/// For each source, reads a line with its size and path, and then its bytes. Prints a line with the
/// size of its record, and then that.
constexpr std::string_view record_script = R"(import sys
del sys.path[0]
import marshal
from _imp import source_hash

MAGIC = int.from_bytes(sys.modules["_frozen_importlib_external"].MAGIC_NUMBER, "little")


def record(name: str, source: bytes) -> bytes:
    try:
        code = compile(source, name, "exec", dont_inherit=True, optimize=0)
        rest = source_hash(MAGIC, source) + marshal.dumps(code)
    except Exception:
        return b""
    return source_hash(MAGIC, rest) + rest


for line in sys.stdin.buffer:
    size, _, name = line[:-1].partition(b" ")
    data = record(name.decode(errors="replace"), sys.stdin.buffer.read(int(size)))
    sys.stdout.buffer.write(b"%d\n" % len(data) + data)
)";

/// What marshal writes can depend on what its process did before, so batches are cut by size alone.
std::vector<std::span<const PythonSource>> record_batches(std::span<const PythonSource> sources) {
    constexpr std::uint64_t bytes_per_batch = 2'000'000;
    std::vector<std::span<const PythonSource>> batches;
    while (!sources.empty()) {
        std::size_t count = 0;
        for (std::uint64_t bytes = 0; count < sources.size() && bytes < bytes_per_batch; ++count) {
            bytes += sources[count].size;
        }
        batches.push_back(sources.first(count));
        sources = sources.subspan(count);
    }
    return batches;
}

BytecodePart compile_record_batch(BatchPython& python, const fs::path& folder,
                                  std::span<const PythonSource> sources) {
    BytecodePart part;
    std::string input;
    for (const PythonSource& source : sources) {
        const auto text = read_file_if_present(folder / source.stored);
        if (text && Sha256::of(*text) == source.sha256) {
            input += fmt::format("{} {}\n", text->size(), source.path);
            input += *text;
            part.push_back({.path = source.path, .source = source.sha256});
        }
    }
    const ProcessResult result = python.run(record_script, std::move(input));
    std::string_view output = result.out;
    for (CompiledSource& compiled : part) {
        const std::optional<std::uint64_t> size = parse_unsigned(take_field(output, '\n'));
        if (!size || *size > output.size()) {
            throw Error(ErrorCode::process, fmt::format("Python ended with status {} at `{}`",
                                                        result.status, compiled.path));
        }
        compiled.record = output.substr(0, *size);
        output.remove_prefix(*size);
    }
    return part;
}

/// The stored form, for an Encoder or a Decoder.
template <typename Coder, typename Part>
void code_bytecode_part(Coder& coder, Part& part) {
    for (auto& compiled : coder.list(part)) {
        coder.fields(compiled.path, compiled.source, compiled.record);
    }
}

} // namespace

bool can_use_bytecode_parts(const LockedTarget& target) {
    return target.python && !(*target.python < pypi::Version::parse("3.7"));
}

bool belongs_in_bytecode_part(std::string_view path, std::string_view site_packages) {
    const bool is_test =
        name_of(path).starts_with("test_") && contains_any(path, {"/test/", "/tests/"});
    return path.ends_with(".py") && rest_below(path, folder_of(site_packages)) && !is_test &&
           path.find('\n') == std::string_view::npos;
}

BytecodePart compile_sources(BatchPython& python, const fs::path& folder,
                             const std::vector<PythonSource>& sources) {
    const auto batches = record_batches(sources);
    std::vector<BytecodePart> pieces(batches.size());
    parallel_for(batches.size(), [&](std::size_t i) {
        pieces[i] = compile_record_batch(python, folder, batches[i]);
    });
    BytecodePart part;
    for (BytecodePart& piece : pieces) {
        std::ranges::move(piece, std::back_inserter(part));
    }
    return part;
}

std::string bytecode_part_name(const Sha256& anchor, const TreeRequest& request) {
    return anchor.hex() + python_key(request) + "-part";
}

fs::path bytecode_part_file(const Cache& cache, const std::string& name) {
    return Store(cache).files(name) / bytecode_part_member;
}

std::optional<BytecodePart> decode_bytecode_part(std::string_view bytes) try {
    Decoder in(bytes, bytecode_part_format);
    BytecodePart part;
    code_bytecode_part(in, part);
    return part;
} catch (const Error&) {
    return std::nullopt;
}

std::optional<BytecodePart> load_bytecode_part(const Cache& cache, const std::string& name) try {
    return decode_bytecode_part(read_file(bytecode_part_file(cache, name)));
} catch (const Error&) {
    return std::nullopt;
}

void store_bytecode_part(const std::string& name, const LockedPackage& package,
                         const BytecodePart& part, const PackageSupply& supply) {
    Encoder out(bytecode_part_format);
    code_bytecode_part(out, part);
    const std::string bytes = std::move(out).finish();
    const auto fill = [&](Staging& staging) {
        staging.add_text(bytecode_part_member, bytes);
        return PackageContents{.archive = "bytecode of " + package.name.str()};
    };
    Store(supply.cache).make_once(name, supply.reporter, fill, [] { return false; });
}

} // namespace lockstep
