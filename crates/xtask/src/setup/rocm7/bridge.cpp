// What libraries that were built for a newer Debian take from its C and C++ libraries, and what
// those of Debian 12 lack.

#include <cstdarg>
#include <exception>
// Since GCC 13 the C++ library sets up the standard streams itself. Before, whoever included this
// header did, so this file does it for the libraries that depend on it.
#include <iostream>

// C23 gave these functions new symbols, since they now also read "0b101". ROCm passes no such text.
// The old ones are named by symbol, or a new C library's headers would lead back to the new ones.
#define FORWARD(result, name)                                                \
    result old_##name(const char *, char **, int) asm(#name);                \
    result __isoc23_##name(const char *text, char **end, int base) {         \
        return old_##name(text, end, base);                                  \
    }

extern "C" {
FORWARD(long, strtol)
FORWARD(long long, strtoll)
FORWARD(unsigned long, strtoul)
FORWARD(unsigned long long, strtoull)

int old_vsscanf(const char *, const char *, va_list) asm("__isoc99_vsscanf");
int __isoc23_sscanf(const char *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int count = old_vsscanf(text, format, arguments);
    va_end(arguments);
    return count;
}

// Never called: its only purpose is to demand a C++ library that sets up the streams.
void _ZSt21ios_base_library_initv() {}

// Called when an exception leaves a `noexcept` function.
void __cxa_call_terminate(void *) { std::terminate(); }
}
