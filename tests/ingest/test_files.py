import pytest

from airproof.errors import InputError
from airproof.ingest.files import decode_text


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Nestlé", "cp1252"),
        ("Nestlé,Citroën,Müller", "cp1252"),
        ("L'Oréal,Lancôme,Hermès,Nike", "cp1252"),
        ("Škoda,McDonald’s,Häagen-Dazs,São Paulo", "cp1252"),
        ("Żywiec,Łaciate,PKO Bank Śląski,Nałęczowianka", "cp1250"),
        ("Česká spořitelna,Plzeňský Prazdroj,Škoda", "cp1250"),
        ("İş Bankası,Yapı Kredi,Pınar,Arçelik", "cp1254"),
        ("Газпром,Сбербанк,Nike", "cp1251"),
        ("الجزيرة,المراعي,Nike", "cp1256"),
    ],
)
def test_a_list_in_a_windows_encoding(names, encoding):
    text = "keyword\n" + names.replace(",", "\n")
    assert decode_text(text.encode(encoding), "list.csv") == text


def test_binary_data_is_refused():
    with pytest.raises(InputError, match=r"^list\.csv: is not text"):
        decode_text(bytes(range(256)) * 4, "list.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", ["Crème", "Doğadan", "Żabka", "Яндекс"])
def test_unicode_encodings_are_detected(name, encoding):
    text = f"station,timezone\n{name},Europe/Paris\n"
    assert decode_text(text.encode(encoding), "stations.csv") == text
