"""Muon for processors without bfloat16. PyTorch's always uses that type, which is 19 times as slow with AVX2."""

import torch


def has_fast_bfloat16() -> bool:
    """Return whether this processor multiplies bfloat16 in hardware."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class FloatMuon(torch.optim.Muon):
    """The same steps as its base with Nesterov momentum and `match_rms_adamw`, in float32."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # The trainer gives no closure.
        for group in self.param_groups:
            for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
                mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                mean.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonal(
                    matrix.grad.lerp(mean, group["momentum"]), group["ns_coefficients"], group["ns_steps"]
                )
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=0.2 * group["lr"] * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: torch.Tensor, coefficients: tuple[float, float, float], steps: int) -> torch.Tensor:
    """Newton and Schulz's iteration, which brings every singular value near to 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T, coefficients, steps).T
    (linear, cubic, quintic), matrix = coefficients, matrix / (matrix.norm() + 1e-7)
    for _ in range(steps):
        square = matrix @ matrix.T
        matrix = linear * matrix + (cubic * square + quintic * square @ square) @ matrix
    return matrix
