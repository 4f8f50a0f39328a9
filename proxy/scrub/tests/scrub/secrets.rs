use hornwork_scrub::{Kind, Terms};

use crate::assert_finds;

/// Tokens are put together here, so that no secret scanner takes this file for a leak. `§` stands for 36 generated
/// characters, `¶` for a password, and `¦` for nothing.
fn finds(kind: Kind, cases: &[&str]) {
    let alphabet = || ('a'..='z').chain('0'..='9').chain('A'..='Z').cycle();
    let generated: String = alphabet().step_by(23).take(36).collect();
    let fill = |case: &&str| case.replace('§', &generated).replace('¶', &["hunter", "2"].concat()).replace('¦', "");
    assert_finds(kind, &Terms::default(), &cases.iter().map(fill).collect::<Vec<_>>());
}

#[test]
fn tokens_are_found_by_their_form() {
    finds(
        Kind::Credential,
        &[
            "use ⟦gh¦p_§⟧.",
            "⟦s¦k-ant-api03-§⟧",
            "⟦s¦k_live_§⟧",
            "⟦xo¦xb-1234-5678-§⟧",
            "(⟦AK¦IAIOSFODNN7EXAMPLE⟧)",
            "⟦AI¦za§⟧",
            "⟦ey¦JhbGciOiJIUzI1NiJ9.ey¦JzdWIiOiIxIn0.§⟧",
            "⟦S¦G.§.§⟧",
            "⟦g\u{200B}hp_§⟧",
            "⟦ｇｈｐ＿§⟧",
            "x-⟦gl¦pat-§⟧",
            "⟦$2¦b$12$§⟧",
            "and ⟦wJalrXUtnFEMI/K7MDENG/¦bPxRfiCYEXAMPLEKEY⟧ with it",
            "⟦-----BEGIN RSA PRI¦VATE KEY-----\n§\n§\nab==\n-----END RSA PRI¦VATE KEY-----⟧\nWhy?",
            r#""⟦-----BEGIN PRI¦VATE KEY-----\n§\n-----END PRI¦VATE KEY-----⟧\n""#,
            "⟦-----BEGIN OPENSSH PRI¦VATE KEY-----\n§⟧\nand so on",
            "⟦-----BEGIN EC PRI¦VATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n§\n-----END EC PRI¦VATE KEY-----⟧",
            "⟦-----BEGIN PGP PRI¦VATE KEY BLOCK-----\n\n§\n§\nabc\n=Ab1c\n-----END PGP PRI¦VATE KEY BLOCK-----⟧",
        ],
    );
}

#[test]
fn values_are_found_by_their_name() {
    finds(
        Kind::Credential,
        &[
            "DB_PASSWORD=⟦swordfish⟧",
            "PGPASSWORD=⟦¶⟧ psql",
            "password: ⟦swordfish⟧\nport: 1",
            "password = \"⟦correct horse battery⟧\"",
            r#"{"password":"⟦¶⟧","a":1}"#,
            r#"{\"password\": \"⟦¶⟧\"}"#,
            "'passwd' => '⟦¶⟧',",
            "<password>⟦¶⟧</password>",
            "--password ⟦¶⟧ --verbose",
            "--api-key=⟦§⟧",
            "mysql -u root -p⟦¶⟧ db",
            "curl -u ana:⟦¶⟧ localhost",
            "sshpass -p ⟦¶⟧ ssh x",
            "Server=db;Password=⟦¶⟧;Encrypt=true",
            "AccountKey=⟦§==⟧;Endpoint=x",
            "aws_secret_access_key = ⟦§⟧",
            "- name: DB_PASSWORD\n  value: ⟦¶⟧",
            "password: str = \"⟦¶⟧\"",
            "setPassword(\"⟦¶⟧\")",
            "IDENTIFIED BY '⟦¶⟧';",
            "Authorization: Bearer ⟦§⟧",
            "authorization: token ⟦§⟧",
            "Authorization: Basic ⟦YW5h¦Omh1bnRlcjI=⟧",
            "bearer ⟦§⟧",
            "Cookie: theme=dark; sid=⟦§⟧",
            "X-Api-Key: ⟦§⟧",
            "STRIPE_KEY=⟦§⟧",
            "**Password:** ⟦¶⟧",
            "The password is ⟦¶⟧.",
            "my password is ⟦swordfish⟧.",
            "the password for the staging db is ⟦¶⟧, sorry",
            "I changed the password to '⟦swordfish⟧'",
            "log in with password ⟦¶⟧",
            "the API key is ⟦§⟧",
            "use token ⟦§⟧",
            "password is: ⟦letmein⟧",
            "the wifi password's ⟦¶⟧",
            "secret=⟦topsecret⟧",
            "my PIN is ⟦4821⟧",
            "Das Passwort lautet ⟦¶⟧",
            "Contraseña: ⟦¶⟧",
            "Пароль: ⟦¶⟧",
            "密码是⟦¶⟧，谢谢",
            "ＰＡＳＳＷＯＲＤ＝⟦¶⟧",
            "password=⟦P@ss(w0rd)!⟧",
            "password=⟦ana@example.com⟧",
            "the credentials are admin / ⟦¶!⟧",
            r#"{"password":"⟦ab\"¶⟧"}"#,
            "password=⟦ab%20¶⟧",
            "password:\n  ⟦¶⟧\n",
            "JWT_SECRET=⟦supersecretvalue⟧",
            "secret: ⟦s3cr3t-value⟧",
        ],
    );
}

#[test]
fn urls() {
    finds(
        Kind::UrlSecret,
        &[
            "postgres://⟦ana:¶⟧@db.example.com/x",
            "redis://⟦:¶⟧@cache:6379",
            "https://⟦§⟧@example.com/a.git",
            "mysql://⟦root:p%40ss%2Fw0rd⟧@db/x",
            "amqp://⟦ana:swordfish⟧@localhost",
            r"https:\/\/⟦ana:¶⟧@example.com\/",
            "https://example.com/?a=1&token=⟦§⟧&b=2",
            "/cb#access_token=⟦§⟧",
            "https://example.com/?key=⟦§⟧.",
            "https://example.com/o?X-Amz-Signature=⟦§⟧",
            "https://example.com/o?sv=1&amp;sig=⟦§%2B%3D⟧",
            "/login?password=⟦¶⟧",
            "https://hooks.sl¦ack.com/services/⟦T01/B02/§⟧",
            "https://disc¦ord.com/api/webhooks/⟦123/§⟧",
            "https://hooks.sl¦ack.com/services/⟦T00000000/B00000000/abcdefghijklmnopqrstuvwx⟧",
            "mongodb+srv://⟦ana:S3cretPassword⟧@cluster.example.net",
            "postgres://⟦ana:dbPassword!⟧@db/x",
        ],
    );
}
