from conformance import NumpyBackend


class WrongAtWidth40(NumpyBackend):
    def execute(self, call):
        super().execute(call)
        if call.api == "aclnnSoftmax" and call.input.shape[-1:] == (40,):
            call.output.view()[..., -1] *= 1.1
