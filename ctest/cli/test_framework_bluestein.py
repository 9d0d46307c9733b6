"""A transform of any length may use Bluestein's method, if it reduces the chirp's angles before it rounds them."""

import pytest
from checking import failure_of, passes

torch = pytest.importorskip("torch")


def bluestein(z, reduces):
    length = z.shape[-1]
    squares = torch.arange(length) ** 2
    angles = (squares % (2 * length) if reduces else squares) * (torch.pi / length)
    chirp = torch.polar(torch.ones(length), -angles)
    size = 1 << (2 * length).bit_length()
    taps = torch.cat([chirp, chirp.new_zeros(size - 2 * length + 1), chirp[1:].flip(0)]).conj()
    return torch.fft.ifft(torch.fft.fft(z * chirp, size) * torch.fft.fft(taps))[..., :length] * chirp


@pytest.mark.parametrize("length", [100, 1009])
def test_a_chirp_of_large_float32_angles_fails(length):
    z = (torch.randn(4, length, dtype=torch.complex64, generator=torch.Generator().manual_seed(0)),)
    assert not passes(lambda z: bluestein(z, True), lambda z: torch.fft.fft(z), z).limits
    failure_of(lambda z: bluestein(z, False), lambda z: torch.fft.fft(z), z)
