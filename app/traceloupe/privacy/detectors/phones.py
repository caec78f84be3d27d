"""Checks digits against national numbering plans. `phonenumbers` is imported on first use, as it takes 80 ms."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def is_valid_phone(number: str, regions: tuple[str, ...] = ()) -> bool:
    """Return whether `number` is assignable in one of `regions`, or in the region of its country code."""
    import phonenumbers

    for region in regions or (None,):
        try:
            if phonenumbers.is_valid_number(phonenumbers.parse(number, region)):
                return True
        except phonenumbers.NumberParseException:
            continue
    return False
