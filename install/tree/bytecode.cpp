#include "install/tree/bytecode.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"
#include "install/store/staging.hpp"
#include "install/store/store.hpp"
#include "install/tree/batch_python.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Reads pairs of a source's path and its name in the tree. Prints the cache tag, then for each
/// source a length and that many bytes, as in PEP 552. Python corrects the name on import.
constexpr std::string_view compiler_script = R"(import sys
del sys.path[0]
import marshal
from importlib.util import MAGIC_NUMBER, source_hash


def bytecode(path: bytes, name: bytes) -> bytes:
    with open(path, "rb") as file:
        source = file.read()
    try:
        code = compile(source, name.decode(errors="replace"), "exec", dont_inherit=True, optimize=0)
        return MAGIC_NUMBER + b"\3\0\0\0" + source_hash(source) + marshal.dumps(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        return b""


fields = sys.stdin.buffer.read().split(b"\0")
sys.stdout.buffer.write(sys.implementation.cache_tag.encode() + b"\n")
for path, name in zip(fields[0::2], fields[1::2]):
    data = bytecode(path, name)
    sys.stdout.buffer.write(b"%d\n" % len(data) + data)
)";

/// What marshal writes can depend on what its process did before. So the sources are cut into
/// batches by size alone, never by the number of cores, and each batch gets a new process.
constexpr std::uint64_t batch_size = 1'500'000;

struct Source {
    std::string stored; ///< in the folder that holds it
    std::string path;   ///< in the tree
    std::uint64_t size = 0;
};
using Batch = std::vector<Source>;

/// For `a/b.py`, gives `a/__pycache__/b.TAG.pyc`.
std::string bytecode_of_source(std::string_view path, std::string_view tag) {
    const std::string_view name = name_of(path);
    return fmt::format("{}__pycache__/{}.{}.pyc", path.substr(0, path.size() - name.size()),
                       name.substr(0, name.size() - 3), tag);
}

/// Python files to compile, and the folder that holds them.
struct PythonFiles {
    std::string owner;   ///< the package's name, for messages
    std::string archive; ///< the package's file, for the store's listing
    fs::path folder;
    std::vector<Source> files;
};

PythonFiles python_files_of(const TreeLayout& layout, const StoredPackage& package,
                            const std::string& expected_tag) {
    const std::string library = std::string(folder_of(layout.site_packages)) + '/';
    const LockedFile* archive = package.locked->file();
    PythonFiles found{package.locked->name, archive != nullptr ? archive->name : "",
                      package.folder};
    for (const StoredFile& file : package.contents->files) {
        if (file.kind != StoredFile::Kind::file || file.use != StoredFile::Use::link ||
            !file.path.ends_with(".py") ||
            package.contents->find(bytecode_of_source(file.path, expected_tag)) != nullptr) {
            continue;
        }
        if (std::string path = layout.place(package, file.path); path.starts_with(library)) {
            found.files.push_back({file.path, std::move(path), file.size});
        }
    }
    return found;
}

std::vector<Batch> batches_of(const std::vector<Source>& sources) {
    std::vector<Batch> batches;
    std::uint64_t size = batch_size;
    for (const Source& source : sources) {
        if (size >= batch_size) {
            batches.emplace_back();
            size = 0;
        }
        size += source.size;
        batches.back().push_back(source);
    }
    return batches;
}

/// Makes the store's bytecode entries for one Python, from many threads.
class Compiler {
public:
    Compiler(fs::path python, const PackageSupply& supply)
        : python_(std::move(python), supply.variables), supply_(supply) {}

    SharedContents compile(const PythonFiles& sources, const std::string& name) {
        return Store(supply_.cache).make_once(name, supply_.reporter, [&](Staging& staging) {
            const std::vector<Batch> batches = batches_of(sources.files);
            parallel_for(batches.size(), [&](std::size_t i) {
                stage(batches[i], run(sources, batches[i]), staging);
            });
            return PackageContents{.archive = "bytecode of " + sources.archive};
        });
    }

private:
    std::string run(const PythonFiles& sources, const Batch& batch) {
        std::string input;
        for (const Source& source : batch) {
            input += (sources.folder / source.stored).string() + '\0';
            input += source.path + '\0';
        }
        ProcessResult result = python_.run(compiler_script, std::move(input));
        if (result.status != 0) {
            throw Error(ErrorCode::process,
                        fmt::format("cannot compile the bytecode of `{}`", sources.owner),
                        {fmt::format("Python ended with status {}", result.status),
                         std::string(trim(result.err))},
                        "install without `--compile`")
                .quoting(result.err);
        }
        return std::move(result.out);
    }

    static void stage(const Batch& batch, std::string_view output, Staging& staging) {
        const std::string_view tag = take_field(output, '\n');
        for (const Source& source : batch) {
            const std::optional<std::uint64_t> size = parse_unsigned(take_field(output, '\n'));
            if (!size || *size > output.size()) {
                throw Error(ErrorCode::process, "Python gave no bytecode for `" + source.path + "`",
                            {}, "install without `--compile`");
            }
            if (*size > 0) {
                staging.add_text(member_path(bytecode_of_source(source.path, tag)),
                                 output.substr(0, *size));
            }
            output.remove_prefix(*size);
        }
    }

    BatchPython python_;
    const PackageSupply& supply_;
};

bool has_sources(const StoredPackage& package) {
    return std::ranges::any_of(package.contents->files,
                               [](const StoredFile& file) { return file.path.ends_with(".py"); });
}

/// Adds the bytecode of the package at `owner` in `plan`, for the sources that it has in the tree.
void add_bytecode(const FilePlan& plan, std::size_t owner, StoredPackage bytecode,
                  FilePlan& extra) {
    for (const StoredFile& file : bytecode.contents->files) {
        const PlannedFile* source = plan.find(source_of_bytecode(file.path));
        if (source != nullptr && source->package == owner && plan.find(file.path) == nullptr &&
            plan.find(folder_of(file.path)) == nullptr) {
            extra.files.push_back({.path = file.path,
                                   .kind = PlannedFile::Kind::stored,
                                   .shareable = true,
                                   .package = extra.packages.size(),
                                   .source = &file});
        }
    }
    extra.packages.push_back(std::move(bytecode));
}

} // namespace

std::string python_key(const TreeRequest& request) {
    const auto& system = request.options.system_python;
    const std::string python = system ? system->executable.string() + ' ' + system->version
                                      : find_python(request.target)->file()->hash().hex();
    return "-pyc-" + Sha256::of(python + ' ' + site_packages_of(request.target, request.options))
                         .hex()
                         .substr(0, 16);
}

FilePlan plan_bytecode(const FilePlan& plan, const TreeRequest& request,
                       const std::function<fs::path()>& python, const PackageSupply& supply) {
    FilePlan extra{.layout = plan.layout};
    if (plan.layout.python.empty()) {
        return extra;
    }
    std::vector<std::size_t> owners;
    std::vector<std::string> names;
    const std::string key = python_key(request);
    for (std::size_t i = 0; i < plan.packages.size(); ++i) {
        if (has_sources(plan.packages[i])) {
            owners.push_back(i);
            names.push_back(plan.packages[i].entry() + key);
        }
    }
    const Store store(supply.cache);
    std::vector<SharedContents> loaded = store.load(names);
    if (const auto missing = std::count(loaded.begin(), loaded.end(), nullptr)) {
        const Progress progress(supply.reporter, "compiling", static_cast<std::uint64_t>(missing),
                                Reporter::Unit::items);
        const auto& system = request.options.system_python;
        const std::string version =
            system ? system->version : find_python(request.target)->version.str();
        const std::string tag = "cpython-" + replace_all(minor_version(version), ".", "");
        Compiler compiler(python(), supply);
        parallel_for(names.size(), [&](std::size_t i) {
            if (!loaded[i]) {
                loaded[i] = compiler.compile(
                    python_files_of(plan.layout, plan.packages[owners[i]], tag), names[i]);
                supply.reporter.advance(1);
            }
        });
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
        add_bytecode(plan, owners[i],
                     {plan.packages[owners[i]].locked, store.files(names[i]), loaded[i]}, extra);
    }
    std::ranges::sort(extra.files, {}, &PlannedFile::path);
    extra.folders = folders_of(extra.files);
    return extra;
}

StoredPackage compile_loose_sources(const std::vector<std::string>& paths, const Sha256& digest,
                                    const fs::path& tree, const TreeRequest& request,
                                    const PackageSupply& supply) {
    const std::string name = digest.hex() + python_key(request);
    PythonFiles sources{.owner = "lockstep", .archive = "lockstep", .folder = tree};
    for (const std::string& path : paths) {
        sources.files.push_back({.stored = path, .path = path});
    }
    return {.folder = Store(supply.cache).files(name),
            .contents = Compiler(tree / "bin/python", supply).compile(sources, name)};
}

} // namespace lockstep
