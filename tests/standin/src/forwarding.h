// Entry points of any signature. Their arguments go to a Python process that runs the NumPy backend.
#pragma once
#include "call.h"

namespace standin {

struct Scalar {
    Dtype dtype;
    std::vector<uint8_t> bytes;
};
extern Handles<Scalar> &scalars;
extern Handles<std::vector<const void *>> &tensor_lists;

extern Handles<std::string> &json_lists;  // of scalars, floats or bools, which only the server reads
extern std::string &last_forwarded;

// kind: t tensor, l tensor list, s scalar, a int array, j one of json_lists, n JSON that is in `text`.
struct Argument {
    char kind;
    const void *handle;
    std::string text = {};
};
Argument number(int64_t value);
Argument number(uint64_t value);
Argument number(double value);
Argument text(const char *value);
std::string json_of(const Scalar &scalar);

Status forward_stage1(const char *api, std::vector<Argument> arguments, uint64_t *size, void **executor);
Status forward_stage2(const char *api, void *workspace, uint64_t size, void *executor, void *stream);
bool is_forwarded(const void *executor);
bool drop_forwarded(const void *executor);

}  // namespace standin
