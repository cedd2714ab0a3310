"""What the webhooks' proofs are made of."""

import hmac

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7


def matches(expected: str, given: str | None) -> bool:
    """In constant time, whatever bytes the sender wrote."""
    return hmac.compare_digest(expected.encode(), (given or "").encode(errors="surrogatepass"))


def decrypt_cbc(data: bytes, *, key: bytes, iv: bytes, padded_to: int) -> bytes:
    """AES, with PKCS#7 padding to a multiple of `padded_to` bytes. Raises `ValueError`."""
    decryptor, unpadder = Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor(), PKCS7(8 * padded_to).unpadder()
    return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()
