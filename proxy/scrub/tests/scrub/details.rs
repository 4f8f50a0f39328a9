use hornwork_scrub::{Kind, Terms};

use crate::assert_finds;

fn finds(kind: Kind, cases: &[&str]) {
    assert_finds(kind, &Terms::default(), cases);
}

#[test]
fn email() {
    finds(
        Kind::Email,
        &[
            "Write to ⟦ana.ruiz+dev@mail.example.co.uk⟧.",
            "Ana <⟦ANA@EXAMPLE.ORG⟧>",
            "mailto:⟦o'neil@example.ie⟧?subject=hi",
            "'⟦ana@example.org⟧'",
            "⟦\"ana ruiz\"@example.org⟧",
            "⟦josé@bücher.example⟧",
            "⟦иван@пример.рф⟧",
            "⟦用户@例子.广告⟧",
            "请写信给⟦ana@example.com⟧。谢谢",
            "⟦ana [at] example [dot] com⟧",
            "⟦ana(at)example.com⟧",
            "it is ⟦ana dot ruiz at example dot co dot uk⟧ now",
            "⟦ana AT example DOT com⟧",
            "⟦ana.ruiz at gmail.com⟧",
            "⟦ana @ example.com⟧",
            "⟦john.doe at example.com⟧",
            "⟦ana@example[.]com⟧",
            "⟦ａｎａ＠ｅｘａｍｐｌｅ．ｃｏｍ⟧",
            "⟦a\u{200B}na@exam\u{AD}ple.com⟧",
            r#"{"to":"hi\n⟦ana\u0040example.com⟧\n"}"#,
            r#"{\"to\":\"⟦ana\\u0040example.com⟧\"}"#,
            "/subscribe?to=⟦ana%40example.com⟧&x=1",
            "⟦ana%2540example.com⟧",
            "⟦ana&#64;example.com⟧",
            "⟦12345678@163.com⟧",
        ],
    );
}

#[test]
fn phone() {
    finds(
        Kind::Phone,
        &[
            "⟦+1 (415) 555-0132⟧",
            "⟦(415) 555-0132⟧",
            "⟦415.555.0132⟧",
            "⟦415 555 0132⟧",
            "⟦1-800-555-0199⟧",
            "⟦+14155550132⟧",
            "(⟦415-555-0132⟧)",
            "⟦415-555-0132 ext. 12⟧",
            "⟦415-555-0132x12⟧",
            "⟦415‑555–0132⟧—thanks",
            "⟦555-0132⟧",
            "⟦+44 (0)20 7946 0958⟧",
            "⟦020 7946 0958⟧",
            "⟦07700 900123⟧",
            "⟦07700900123⟧",
            "⟦0044 20 7946 0958⟧",
            "⟦030/12345678⟧",
            "⟦+49 30 1234567-89⟧",
            "⟦06 12 34 56 78⟧",
            "⟦06.12.34.56.78⟧",
            "⟦+33 6 12 34 56 78⟧",
            "⟦612 34 56 78⟧",
            "⟦(11) 91234-5678⟧",
            "⟦(+34) 612 345 678⟧",
            "⟦98765 43210⟧",
            "⟦8 (912) 345-67-89⟧",
            "⟦090-1234-5678⟧",
            "⟦０９０ー１２３４ー５６７８⟧",
            "请打⟦13812345678⟧找我",
            "⟦138 1234 5678⟧",
            "⟦+٩٧١ ٥٠ ١٢٣ ٤٥٦٧⟧",
            "⟦+91\u{A0}98765\u{202F}43210⟧",
            "call me at ⟦4155550132⟧",
            "call ⟦415-555-0132⟧ 3 times",
            "tel:⟦+14155550132⟧",
            "Tel.⟦4155550132⟧",
            "phoneNumber: ⟦4155550132⟧",
            "⟦4155550132⟧ is my mobile",
            "Телефон: ⟦9123456789⟧",
            "?to=⟦%2B14155550132⟧",
            "at 10:30 ⟦415-555-0132⟧ rang",
            "on 2024-05-01 ⟦415-555-0132⟧ rang",
            "My number is ⟦4155550132⟧",
            "⟦1-800-FLOWERS⟧",
            "phone: ⟦415.5550132⟧",
            "⟦+1 415 555 0132⟧ 24 hours a day",
            "https://wa.me/⟦14155550132⟧",
        ],
    );
}

#[test]
fn card() {
    finds(
        Kind::Card,
        &[
            "⟦4111111111111111⟧",
            "⟦4111 1111 1111 1111⟧ 12/29 123",
            "⟦5555-5555-5555-4444⟧.",
            "⟦3782 822463 10005⟧",
            "⟦6011.1111.1111.1117⟧",
            "⟦3056 930902 5904⟧",
            "⟦2223003122003222⟧",
            "⟦４１１１　１１１１　１１１１　１１１１⟧",
            "card ⟦4111 1111 1111 1112⟧",
            "42,⟦4242424242424242⟧,ok",
            "row 7 ⟦4242 4242 4242 4242⟧",
            "order ⟦4242 4242 4242 4242⟧",
            "⟦4111 - 1111 - 1111 - 1111⟧",
            "⟦4111_1111_1111_1111⟧",
        ],
    );
}

#[test]
fn account() {
    finds(
        Kind::Account,
        &[
            "⟦DE89370400440532013000⟧",
            "⟦GB29 NWBK 6016 1331 9268 19⟧ is mine",
            "⟦gb29nwbk60161331926819⟧",
            "⟦BE68 5390 0754 7034⟧ from now",
            "IBAN:⟦FR14 2004 1010 0505 0001 3M02 606⟧",
            "⟦NL91-ABNA-0417-1643-00⟧",
            "IBAN ⟦GB00 NWBK 6016 1331 9268 19⟧, mistyped",
            "sort code ⟦60-16-13⟧",
            "routing number is ⟦021000021⟧",
            "acct #⟦31926819⟧",
            "Kontonummer: ⟦532013000⟧",
            "account ⟦31926819⟧",
            "sort code ⟦20-10-12⟧",
        ],
    );
}

#[test]
fn national_id() {
    finds(
        Kind::NationalId,
        &[
            "⟦078-05-1120⟧",
            "SSN ⟦078051120⟧",
            "⟦QQ 12 34 56 C⟧",
            "⟦AB123456C⟧",
            "⟦046 454 286⟧",
            "⟦12345678Z⟧",
            "⟦X1234567L⟧",
            "⟦RSSMRA85T10A562S⟧",
            "⟦529.982.247-25⟧",
            "⟦52998224725⟧",
            "⟦44051401359⟧",
            "⟦131052-308T⟧",
            "⟦811228-9874⟧",
            "⟦756.9217.0769.85⟧",
            "⟦2 55 08 14 168 025 38⟧",
            "⟦11010519491231002X⟧",
            "⟦A123456789⟧",
            "⟦A123456(3)⟧",
            "⟦S1234567D⟧",
            "⟦ABCPE1234F⟧",
            "⟦2341 2341 2346⟧",
            "⟦900101-1234567⟧",
            "⟦12.345.678-5⟧",
            "⟦8001015009087⟧",
            "⟦HEGG560427MVZRRL04⟧",
            "passport no. ⟦C01X00T47⟧",
            "Reisepass ⟦C01X00T47⟧",
            "паспорт ⟦45 09 123456⟧",
            "⟦NL123456789B01⟧",
            "BSN: ⟦111222333⟧",
            "VAT ⟦DE 123456789⟧",
            "taxId=⟦123456789⟧",
            "マイナンバーは⟦123456789012⟧です",
            "NHS number ⟦943 476 5919⟧",
            "driver's license ⟦D1234567⟧",
            "⟦85.07.30-033.28⟧",
        ],
    );
}

#[test]
fn ip_address() {
    finds(
        Kind::IpAddress,
        &[
            "from ⟦203.0.113.7⟧.",
            "⟦10.0.0.1⟧:8080",
            "⟦192.168.1.0⟧/24",
            "http://⟦8.8.8.8⟧/",
            "ping ⟦1.2.3.4⟧",
            "⟦192.168.001.010⟧",
            "⟦203[.]0[.]113[.]7⟧",
            "⟦２０３．０．１１３．７⟧",
            "IP ⟦203.0.113.7⟧.443 >",
            "root@⟦10.1.2.3⟧",
            "⟦2001:db8::1⟧",
            "[⟦2001:DB8:0:1::a⟧]:443",
            "addr:⟦2001:db8:85a3:0:0:8a2e:370:7334⟧.",
            "⟦fe80::1ff:fe23:4567⟧%eth0",
            "⟦::ffff:203.0.113.7⟧",
            "⟦2001:db8::⟧/32",
            "at ⟦2001:db8::1⟧: refused",
            "⟦fd00::5⟧",
        ],
    );
}

#[test]
fn home_path() {
    finds(
        Kind::HomePath,
        &[
            "/home/⟦ana⟧/src",
            "in /home/⟦ana.ruiz⟧.",
            "file:///Users/⟦Ana⟧/x",
            r"C:\Users\⟦nancy⟧\tmp",
            r"c:\\users\\⟦tom⟧\\x",
            r"C:\Users\⟦Ana Ruiz⟧\Desktop",
            "C:/Users/⟦ana⟧",
            "/mnt/c/Users/⟦ana⟧/x",
            r"\/home\/⟦ana⟧\/x",
            "%2Fhome%2F⟦ana⟧%2Fx",
            "~⟦ana⟧/notes",
            "cd ~⟦ana⟧",
            "/home/⟦josé⟧/x",
            "/var/home/⟦ana⟧",
            r"C:\Documents and Settings\⟦rita⟧\x",
            r#"{"log":"/home/⟦ana⟧\nnext"}"#,
            "gcc -I/home/⟦ana⟧/include",
            r#""C:\\Users\\⟦ana⟧\\x""#,
        ],
    );
}

#[test]
fn term() {
    let terms =
        ["Falcon", "Blue Heron", "José Núñez", "Straße", "AcmeCorp", "Tom", "Notable", "株式会社", "Иван", "AT&T"];
    assert_finds(
        Kind::Term,
        &Terms::new(&terms).unwrap(),
        &[
            "⟦FALCON⟧'s",
            "project_⟦falcon⟧",
            "⟦Falcon⟧Service",
            "my⟦Falcon⟧2",
            "HTTP⟦Falcon⟧",
            "⟦Ｆａｌ\u{200D}ｃｏｎ⟧",
            r"⟦\u0046alcon⟧",
            "⟦blue \n heron⟧",
            "⟦blue-heron⟧",
            "⟦BlueHeron⟧Api",
            "⟦Jose\u{301} NU\u{301}N\u{303}EZ⟧",
            "⟦STRASSE⟧",
            "⟦acme corp⟧",
            r"CORP\⟦tom⟧",
            "これは⟦株式会社⟧です",
            "⟦ИВАН⟧",
            "⟦AT&amp;T⟧",
            "falconry",
            "tomorrow at the bottom",
            "not able",
            "a1Tom9",
            "blue",
        ],
    );
}
