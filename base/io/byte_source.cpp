#include "base/io/byte_source.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"

#include <algorithm>
#include <memory>

namespace lockstep {

void FileBytes::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    if (file_.read_at(offset, buffer, size) != size) {
        throw Error(ErrorCode::invalid_source, "`" + file_.path().string() + "` is cut short");
    }
}

void read_in_pieces(const File& file, const std::function<void(std::string_view)>& sink,
                    std::uint64_t offset, std::uint64_t size) {
    const std::size_t room = std::min<std::uint64_t>(size, std::uint64_t{256} << 10);
    const auto buffer = std::make_unique_for_overwrite<char[]>(room);
    while (const std::size_t count =
               file.read_at(offset, buffer.get(), std::min<std::uint64_t>(size, room))) {
        check_interrupt();
        sink({buffer.get(), count});
        offset += count;
        size -= count;
    }
}

} // namespace lockstep
