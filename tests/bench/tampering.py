"""A launcher that plants a fault in what a real runner sends: each output is 1% too large."""

import re
import struct
import subprocess
import sys


def enlarged(dtype: bytes, data: bytes) -> bytes:
    if dtype == b"bfloat16":
        widened = b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2))
        words = struct.iter_unpack("I", enlarged(b"float32", widened))
        return b"".join(struct.pack("H", (word + 0x8000) >> 16) for (word,) in words)
    code = "f" if dtype == b"float32" else "d"
    return b"".join(struct.pack(code, value * 1.01) for (value,) in struct.iter_unpack(code, data))


def main() -> None:
    reply = bytearray(subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout)
    for head in re.finditer(rb"\n@lockstep (?:output|repeat) (\w+) \S+ (\d+)\n", bytes(reply)):
        content = slice(head.end(), head.end() + int(head[2]))
        reply[content] = enlarged(head[1], bytes(reply[content]))
    sys.stdout.buffer.write(reply)


if __name__ == "__main__":
    main()
